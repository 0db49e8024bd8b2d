"""Every test gets its own state folder, dummy AWS credentials, and no way to a metadata address."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# `make test-platforms` names this folder, and installs what it needs.
collect_ignore = ["platforms"]

sys.dont_write_bytecode = False
# A shell starts background jobs with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

for _name in [name for name in os.environ if name.startswith(("AWS_", "FLIPBENCH_", "PYTHONDONTWRITE"))]:
    del os.environ[_name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    CDK_DISABLE_CLI_TELEMETRY="true",
)

TESTS = Path(__file__).parent
# The tests that get the real chart library, by the start of their path.
DRAW_CHARTS = ("results", "ui", "deployment", "compatibility", "golden", "api/test_server", "cli/test_report")
DRAW_CHARTS += ("cli/test_studies", "test_demo", "test_installing", "test_manual")


@pytest.fixture(autouse=True, scope="module")
def charts(request):
    """Gives the other tests blank charts, in their own process and in those that they start."""
    if request.path.relative_to(TESTS).as_posix().startswith(DRAW_CHARTS):
        yield
        return
    from flipbench.results.report.charts import drawing

    with pytest.MonkeyPatch.context() as patch:
        folder = str(TESTS / "doubles" / "blank_charts")
        patch.setattr(sys, "path", [folder, *sys.path])
        patch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
        patch.setattr(drawing, "_painter", drawing._Painter())
        yield
        drawing._painter.stop()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FLIPBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def aws():
    """moto, with room for doubles of what it lacks: `aws.add(double)`."""
    from tests.doubles.aws import mocked_aws

    with mocked_aws() as mocked:
        yield mocked


@pytest.fixture(scope="module")
def shared_aws():
    """One for a whole module, since moto's EC2 takes seconds to start."""
    from tests.doubles.aws import mocked_aws

    with mocked_aws() as mocked:
        yield mocked


@pytest.fixture
def agent():
    """What `cloud` runs commands with. Override it, or parametrize it, for another."""
    from tests.workflow.engines.cloud.shell_agent import ShellAgent

    return ShellAgent


@pytest.fixture
def cloud(aws, agent, tmp_path):
    """The synthesized stack on moto, with the real handlers, runner and fio. Tests that use it are slow."""
    from tests.workflow.engines.cloud.harness import Cloud

    with Cloud(aws, tmp_path / "cloud", agent).running() as running:
        yield running
        running.check_permissions()


@pytest.fixture(scope="module")
def browser():
    """One Chromium for a whole module."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH: run scripts/system-tools/browser")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*quiet, "--no-first-run", "--disable-sync"])


@pytest.fixture
def shared():
    """Other people's fio files, beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "fio").is_dir():
        pytest.skip("../shared, which holds other people's fio files, is not here")
    return folder


@pytest.fixture
def data(tmp_path):
    """An empty folder to use as a target."""
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture(scope="session")
def storage_shim(tmp_path_factory):
    from tests.doubles.storage import build_shim, missing_requirement

    if reason := missing_requirement():
        pytest.skip(reason)
    return build_shim(tmp_path_factory.mktemp("shim"))


@pytest.fixture
def storage(tmp_path, storage_shim):
    """Folders with planted behaviour, for real fio. See tests/doubles/storage.py."""
    from tests.doubles.storage import KnownStorage

    return KnownStorage(tmp_path / "storage", storage_shim)


@pytest.fixture
def study_file(tmp_path, data):
    """Writes a short local study, with the given keys in place of its own."""

    def write(file="study.json", **keys):
        study = {
            "name": "test",
            "target": {"kind": "directory", "path": str(data)},
            "arms": [{"name": "a"}, {"name": "b"}],
            "workloads": [{"rw": "randread", "bs": "4k", "size": "1m"}],
            "trial": {"runtime": "100ms", "ramp": "0s"},
            "stop": {"rounds": 2},
        }
        (tmp_path / file).write_text(json.dumps(study | keys))
        return tmp_path / file

    return write


@pytest.fixture
def flipbench(tmp_path):
    """Runs the real command in a new process. It has no AWS credentials, unless `env` gives some."""

    def run(*arguments, env=None, **options):
        inherited = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
        done = subprocess.run(
            [sys.executable, "-m", "flipbench", *map(str, arguments)],
            env=inherited | (env or {}),
            **{"cwd": tmp_path, "capture_output": True, "text": True} | options,
        )
        assert "Traceback" not in str(done.stderr), done.stderr
        return done

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks tests by their fixtures."""
    for item in items:
        if {"browser", "powershell_host"} & set(item.fixturenames):
            item.add_marker(pytest.mark.system)
        # Planted service times hold only while the machine has a core to spare.
        if "storage_shim" in item.fixturenames:
            item.add_marker(pytest.mark.alone)
