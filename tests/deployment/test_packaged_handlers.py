import platform

import pytest

from tests.lambda_runtime import TOOLS, PackagedCloud, built_package, use_every_function


@pytest.mark.slow
@pytest.mark.system
def test_the_packaged_handlers_run_a_study_under_awss_runtime_client_on_lambdas_python(aws, tmp_path):
    runtime = TOOLS / "lambda"
    if platform.system() != "Linux" or not (runtime / "client").exists():
        pytest.skip("Lambda's Python is not installed: on Linux, run scripts/system-tools/lambda-runtime")
    with built_package(platform.machine()) as package:
        assert [*package.glob("functions/__pycache__/step.cpython-314.pyc")]
        with PackagedCloud(aws, tmp_path, package, [runtime / "bin/python"], runtime / "client").running() as cloud:
            use_every_function(cloud)
