"""Builds what the stack uploads: the functions' package and the runner. Neither needs Docker."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
import zipfile
from importlib import resources
from pathlib import Path

from flipbench.core.errors import FlipbenchError

TEMPLATES = Path(__file__).with_name("templates")
LAMBDA_PYTHON = "3.14"
# Lambda's Amazon Linux 2023 has glibc 2.34.
_LAMBDA_LIBRARIES = "manylinux_2_34"
_LAMBDA_MACHINE = "aarch64"
MAX_UNZIPPED_BYTES = 250 * 2**20
_PACKAGE = Path(__file__).parents[1]
# Dependencies of the web page and of deployment, which run only on the user's machine.
_NOT_FOR_FUNCTIONS = ("flask", "uv", "werkzeug")
_RUNNER_MAIN = 'import runpy\n\nrunpy.run_module("flipbench_runner", run_name="__main__", alter_sys=True)\n'


def template_text(name: str) -> str:
    """Returns the template of `service`, `lab` or `code`."""
    return (TEMPLATES / f"{name}.json").read_text(encoding="utf-8")


def build_runner(path: Path) -> None:
    """Writes runner.pyz. The same sources give the same bytes, so an unchanged runner is not uploaded again."""
    package = _runner_package()
    sources = sorted(file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    files = {file.relative_to(package.parent).as_posix(): file.read_bytes() for file in sources}
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {"__main__.py": _RUNNER_MAIN.encode(), **files}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def build_functions(folder: Path, machine: str = _LAMBDA_MACHINE) -> None:
    """Replaces the folder with our code and its dependencies at their locked versions, for Lambda's platform."""
    shutil.rmtree(folder, ignore_errors=True)
    install_dependencies(folder, machine)
    sources = {
        "flipbench": _PACKAGE,
        "flipbench/examples": _shipped("examples"),
        "flipbench_runner": _runner_package(),
        "functions": _shipped("functions"),
    }
    for name, source in sources.items():
        shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    _remove_crt(folder)
    compile_bytecode(folder)
    size_bytes = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    if size_bytes > MAX_UNZIPPED_BYTES:
        raise FlipbenchError(f"The functions take {size_bytes >> 20} MiB, and Lambda allows 250. Drop a dependency.")


def zip_functions(folder: Path, path: Path) -> None:
    """Zips the package. The same files give the same bytes, and Lambda's user may read them whatever the umask."""
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            entry = zipfile.ZipInfo(file.relative_to(folder).as_posix())
            # Unix, also when this runs on Windows; and a regular file with the mode 644.
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)


def _shipped(name: str) -> Path:
    """Returns a file or folder that is inside the package once installed, and at the top of a checkout."""
    return _PACKAGE / name if (_PACKAGE / name).exists() else _PACKAGE.parents[1] / name


def _runner_package() -> Path:
    return Path(str(resources.files("flipbench_runner")))


def _remove_crt(folder: Path) -> None:
    """Removes awscrt, which only a person's `aws login` needs, and which botocore would load at each cold start."""
    for path in folder.glob("*awscrt*"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def function_requirements() -> list[str]:
    """Returns the project's dependencies, less those that only the user's machine needs."""
    requirements = importlib.metadata.requires("flipbench") or []
    return [each for each in requirements if re.split(r"[^\w-]", each)[0] not in _NOT_FOR_FUNCTIONS]


def install_dependencies(folder: Path, machine: str) -> None:
    install = _uv(
        *("pip", "install", "--target", str(folder), "--link-mode", "copy", "--only-binary", ":all:"),
        *("--python", sys.executable, "--python-version", LAMBDA_PYTHON),
        *("--python-platform", f"{machine}-{_LAMBDA_LIBRARIES}"),
        *("--constraints", str(_shipped("requirements.lock")), *function_requirements()),
    )
    if install.returncode:
        fix = "Fix the above, and try again. UV_DEFAULT_INDEX names a mirror of PyPI."
        raise FlipbenchError(f"{install.stderr}The functions' packages did not install. {fix}")
    shutil.rmtree(folder / "bin", ignore_errors=True)


def compile_bytecode(folder: Path) -> None:
    """Compiles the package to bytecode, which Lambda cannot cache itself.

    Only Lambda's own version of Python can write it. uv fetches that version if needed.
    """
    done = _uv(
        *("run", "--no-project", "--python", LAMBDA_PYTHON, "python", "-m", "compileall", "-q", "-j0"),
        # The zip has no times, which would make dated bytecode stale.
        *("--invalidation-mode", "unchecked-hash", "-s", str(folder), "-p", "/var/task", str(folder)),
    )
    if done.returncode:
        print(
            f"{done.stdout}{done.stderr}The functions were not precompiled, so they will start more slowly. "
            f"Put python{LAMBDA_PYTHON} on PATH, and deploy again.",
            file=sys.stderr,
        )


def _uv(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)
