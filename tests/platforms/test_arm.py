import shlex
import shutil

import pytest

from tests.lambda_runtime import TOOLS, PackagedCloud, built_package, use_every_function

RUNTIME = TOOLS / "lambda-arm"


def emulated_python(script):
    """Writes a script that runs Arm's Python under qemu. It is also `sys.executable`, which draws the charts."""
    qemu = [shutil.which("qemu-aarch64-static"), "-L", RUNTIME / "aarch64-conda-linux-gnu/sysroot"]
    command = [*qemu, "-E", f"PYTHONEXECUTABLE={script}", "-E", f"PYTHONHOME={RUNTIME}", RUNTIME / "bin/python3.14"]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    script.chmod(0o755)
    return script


@pytest.mark.timeout(1800)
def test_the_package_that_is_deployed_runs_a_study_on_arm_with_lambdas_c_library(aws, tmp_path):
    assert (RUNTIME / "client").exists(), "Run scripts/install-platform-tools"
    with built_package("aarch64") as package:
        python = emulated_python(package.parent / "python")
        with PackagedCloud(aws, tmp_path, package, [python], RUNTIME / "client").running() as cloud:
            use_every_function(cloud)
