"""Builds what the stack uploads: the functions' package and the runner. Neither needs Docker."""

import shutil
import stat
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from flipbench.core.errors import FlipbenchError

ROOT = Path(__file__).parents[1]
LAMBDA_PYTHON = "3.14"
# Lambda's Amazon Linux 2023 has glibc 2.34.
_LAMBDA_LIBRARIES = "manylinux_2_34"
_LAMBDA_MACHINE = "aarch64"
MAX_UNZIPPED_BYTES = 250 * 2**20
_PACKAGES = {
    "src/flipbench": "flipbench",
    "examples": "flipbench/examples",
    "runner/flipbench_runner": "flipbench_runner",
    "functions": "functions",
}
# Dependencies of the web page, which runs only on the user's machine.
_PAGE_PACKAGES = ("flask", "werkzeug")
_RUNNER_MAIN = 'import runpy\n\nrunpy.run_module("flipbench_runner", run_name="__main__", alter_sys=True)\n'


def build_runner(path: Path) -> None:
    """Writes runner.pyz. The same sources give the same bytes, so an unchanged runner is not uploaded again."""
    package = ROOT / "runner" / "flipbench_runner"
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
    for source, name in _PACKAGES.items():
        shutil.copytree(ROOT / source, folder / name, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    _remove_crt(folder)
    compile_bytecode(folder)
    make_readable(folder)
    size_bytes = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    if size_bytes > MAX_UNZIPPED_BYTES:
        raise FlipbenchError(f"The functions take {size_bytes >> 20} MiB, and Lambda allows 250. Drop a dependency.")


def make_readable(folder: Path) -> None:
    """Lets anyone read all in the folder, whatever the umask: the CDK's zip keeps modes, and Lambda is another user."""
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755 if path.is_dir() or path.stat().st_mode & stat.S_IXUSR else 0o644)


def _remove_crt(folder: Path) -> None:
    """Removes awscrt, which only a person's `aws login` needs, and which botocore would load at each cold start."""
    for path in folder.glob("*awscrt*"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def function_requirements() -> list[str]:
    """Returns the project's dependencies, less those of the web page."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [requirement for requirement in project["dependencies"] if not requirement.startswith(_PAGE_PACKAGES)]


def install_dependencies(folder: Path, machine: str) -> None:
    install = _uv(
        *("pip", "install", "--target", str(folder), "--link-mode", "copy", "--only-binary", ":all:"),
        *("--python", sys.executable, "--python-version", LAMBDA_PYTHON),
        *("--python-platform", f"{machine}-{_LAMBDA_LIBRARIES}"),
        *("--constraints", "requirements.lock", *function_requirements()),
    )
    if install.returncode:
        raise FlipbenchError(f"{install.stderr}The functions' packages did not install. Fix the above, and try again.")
    shutil.rmtree(folder / "bin", ignore_errors=True)


def compile_bytecode(folder: Path) -> None:
    """Compiles the package to bytecode, which Lambda cannot cache itself.

    Only Lambda's own version of Python can write it. uv fetches that version if needed.
    """
    done = _uv(
        *("run", "--no-project", "--python", LAMBDA_PYTHON, "python", "-m", "compileall", "-q", "-j0"),
        # The CDK resets the times of the files that it zips, which would make dated bytecode stale.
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
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
