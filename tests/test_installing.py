"""flipbench as a user installs it. Its dependencies are borrowed from this environment, to need no network."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = [pytest.mark.system, pytest.mark.slow]


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_installed_outside_the_checkout(source, tmp_path):
    copy, packages = tmp_path / "copy", tmp_path / "packages"
    for name in ("src", "runner", "examples", "functions"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "requirements.lock"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=copy)
        (wanted,) = (copy / "dist").glob("*.whl")
        top = {name.partition("/")[0] for name in zipfile.ZipFile(wanted).namelist()}
        assert {name for name in top if "dist-info" not in name} == {"flipbench", "flipbench_runner"}
    else:
        run(
            "sh",
            "-c",
            "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm t",
            cwd=copy,
        )
        wanted = f"git+{copy.as_uri()}"
    install = ["install", "-q", "--no-index", "--no-deps", "--no-build-isolation", "--target", packages, wanted]
    run(sys.executable, "-m", "pip", *install, cwd=tmp_path)
    shutil.rmtree(copy)
    # Without `site`, the link from this environment to the checkout is not followed.
    installed = [
        "env",
        f"PYTHONPATH={packages}:{sysconfig.get_path('purelib')}",
        sys.executable,
        "-S",
        packages / "bin/flipbench",
    ]

    result = json.loads(run(*installed, "demo", "--json", cwd=tmp_path))

    assert (result["status"], result["comparisons"][0]["rounds"] >= 4) == ("completed", True)
    assert "<svg" in Path(result["bundle"], "report.html").read_text()
    for part in ("templates/studies.html", "static/page.js"):
        assert (packages / "flipbench/ui" / part).exists()
    assert "share_encryption" in run(*installed, "init", "smb-encryption", "--output", "-", cwd=tmp_path)
