import shutil

import pytest

from tests.lambda_runtime import TOOLS, PackagedCloud, built_package, use_every_function

RUNTIME = TOOLS / "lambda-arm"


@pytest.mark.timeout(1800)
def test_the_package_that_is_deployed_runs_a_study_on_arm_with_lambdas_c_library(aws, tmp_path):
    assert (RUNTIME / "client").exists(), "Run scripts/install-platform-tools"
    system = RUNTIME / "aarch64-conda-linux-gnu/sysroot"
    python = [shutil.which("qemu-aarch64-static"), "-L", system, RUNTIME / "bin/python3.14"]
    with (
        built_package("aarch64") as package,
        PackagedCloud(aws, tmp_path, package, python, RUNTIME / "client").running() as cloud,
    ):
        use_every_function(cloud)
