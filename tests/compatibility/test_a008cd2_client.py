"""The client of commit a008cd2 follows a plain study on today's service. It refuses any word that it does not know."""

import json
import os
import shutil
import subprocess
import sys

import jsonschema
import pytest

from tests.api.serving import serving
from tests.compatibility.snapshots import HERE
from tests.golden.made_up import run_made_up
from tests.golden.outputs import EXPECTED
from tests.golden.studies import ARMS, READS, steady

SCHEMAS = json.loads((HERE / "format-1-a008cd2" / "replies.schema.json").read_text())
FOLLOW = """
import json, sys
import flipbench
from flipbench.client import Client

client, statuses = Client(sys.argv[1]), []
study = client.submit(json.loads(sys.argv[2]))
results = [client.wait(study_id, statuses.append) for study_id in (study.id, sys.argv[3])]
print(json.dumps([flipbench.__version__, statuses[-1].status, [each.model_dump(mode="json") for each in results]]))
"""


def check(reply, model):
    jsonschema.Draft202012Validator(SCHEMAS | {"$ref": f"#/components/schemas/{model}"}).validate(reply)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("serve")) as served:
        yield served


@pytest.fixture(scope="module")
def default_study(served):
    """The id of a finished study with default trials, which would take minutes with real fio."""
    target = {"kind": "directory", "path": str(served.root)}
    document = {"name": "default", "seed": 1, "target": target, "arms": ARMS, "workloads": [READS]}
    return os.path.basename(run_made_up(document, steady(-0.2), served.home))


@pytest.fixture
def old_source(tmp_path):
    command = ["git", "archive", "a008cd2", "src", "runner"]
    archive = shutil.which("git") and subprocess.run(command, cwd=HERE.parents[1], capture_output=True).stdout
    if not archive:
        pytest.skip("this checkout has no commit a008cd2, so only that client's schemas are checked")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive, check=True)
    return os.pathsep.join(str(tmp_path / folder) for folder in ("src", "runner"))


def test_that_client_submits_waits_and_reads_the_result(served, default_study, old_source):
    command = [sys.executable, "-c", FOLLOW, served.url, json.dumps(served.study()), default_study]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": old_source}, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    version, status, (real, default) = json.loads(done.stdout)
    assert (version, status, real["status"], real["comparisons"][0]["rounds"]) == ("0.1.0", "completed", "completed", 2)
    assert (default["comparisons"][0]["verdict"], default["gate"]) == ("worse", "fail")


def test_every_reply_on_the_way_fits_that_clients_schemas(served, default_study):
    check(summary := served.request("POST", "/studies", served.study()).json(), "StudySummary")
    for study_id in (summary["id"], default_study):
        path = f"/studies/{study_id}"
        served.client.wait(study_id, lambda _, path=path: check(served.request("GET", path).json(), "StudyStatus"))
        check(served.request("GET", f"{path}/result").json(), "Result")


@pytest.mark.parametrize("path", sorted(EXPECTED.glob("*.json")), ids=lambda path: path.stem)
def test_each_golden_result_fits_that_clients_schema(path):
    check(json.loads(path.read_text()), "Result")


def test_those_schemas_refuse_what_that_client_refuses():
    result = json.loads((EXPECTED / "worse.json").read_text())
    for change in ({"verdict": "new-word"}, {"changes": {"new-word": 0.1}}):
        with pytest.raises(jsonschema.ValidationError):
            check(result | {"comparisons": [result["comparisons"][0] | change]}, "Result")
