"""Data from a later release: the client and `read_result` read what they know, and nothing as what it is not."""

import json
import shutil

import pytest

from flipbench import BadInput, FlipbenchError, read_result
from flipbench.client import Client
from tests.client.test_client import STATUS
from tests.client.test_retries import server as server
from tests.compatibility.snapshots import HERE
from tests.compatibility.test_compatibility import holds

STORED = HERE / "format-1-a008cd2" / "bundles" / "capacity"
FINDING = {"code": "new-code", "severity": "warning", "message": "Something new.", "remedy": ""}
# The place of each kind of word in a result. The ceiling is the only one that may be null.
WORDS = [
    ("status",),
    ("gate",),
    ("comparisons", 0, "verdict"),
    ("comparisons", 0, "metric"),
    ("findings", 0, "severity"),
    ("findings", 0, "code"),
    ("measurements", 1, "limit", "name"),
    ("measurements", 1, "capacity", "ceiling"),
]


def stored_result():
    result = json.loads((STORED / "result.json").read_text()) | {"findings": [dict(FINDING)]}
    result["measurements"][1]["limit"] = {"name": "unknown", "evidence": "None."}
    return result


def with_value(place, value):
    result = part = stored_result()
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    return result


@pytest.fixture
def bundle_with(tmp_path):
    def write(result):
        folder = shutil.copytree(STORED, tmp_path / "bundle")
        (folder / "result.json").write_text(result if isinstance(result, str) else json.dumps(result))
        return folder

    return write


@pytest.fixture(params=["read_result", "client"])
def read(request, bundle_with):
    def through_client(result):
        service = request.getfixturevalue("server")
        service.answers = [(200, result)]
        return Client(service.url).result("x")

    return through_client if request.param == "client" else lambda result: read_result(bundle_with(result))


def as_json(result):
    return json.loads(result.model_dump_json(exclude={"bundle"}, warnings="error")) | {
        "bundle": "/srv/fixture/capacity"
    }


def test_unknown_fields_and_keys_are_left_out(read):
    newer = stored_result() | {"energy": {"joules": 3}}
    comparison = newer["comparisons"][0]
    comparison["changes"] |= {"joules": 0.5, "shape": {"of": "another kind"}}
    comparison |= {"job_changes": {"log": {"joules": 0.1, "iops": 0.2}}, "certainty": "high"}

    result = as_json(read(newer))

    assert result["comparisons"][0]["changes"] == stored_result()["comparisons"][0]["changes"]
    assert holds(result, with_value(("comparisons", 0, "job_changes"), {"log": {"iops": 0.2}}))
    assert not {"joules", "certainty"} & set(json.dumps(result).split('"'))


@pytest.mark.parametrize("place", WORDS, ids=lambda place: place[-1])
def test_an_unknown_word_is_kept_as_it_is_and_so_is_all_else(read, place):
    newer = with_value(place, "new-word")
    assert holds(as_json(read(newer)), newer)


@pytest.mark.parametrize(
    ("place", "value"),
    [(("comparisons", 0, "change"), {"low": 1}), (("gate",), {"is": "pass"}), (("arms",), None), (("format",), 2)],
)
def test_what_cannot_be_read_says_to_upgrade(read, place, value):
    with pytest.raises(FlipbenchError, match=f"{place[-1]}.*Upgrade flipbench") as refusal:
        read(with_value(place, value))
    assert "damaged" not in str(refusal.value)


def test_broken_json_is_damaged(bundle_with):
    with pytest.raises(BadInput, match="is damaged") as refusal:
        read_result(bundle_with(json.dumps(stored_result())[:-9]))
    assert "pgrade" not in str(refusal.value)


def test_the_client_waits_through_a_status_that_it_does_not_know(server):
    waiting = STATUS | {"status": "warming", "finished_at": None}
    ended = STATUS | {"status": "expired", "finished_at": "2030-01-01T00:00:00Z"}
    server.answers = [(200, waiting), (200, ended), (200, with_value(("status",), "expired"))]
    seen = []
    assert Client(server.url).wait("x", lambda status: seen.append(status.status)).status == "expired"
    assert seen == ["warming", "expired"]


def test_a_report_leaves_out_what_it_can_do_without(bundle_with, flipbench):
    newer = with_value(("measurements", 1, "capacity", "ceiling"), "new-word")
    newer["comparisons"][0]["changes"]["joules"] = 0.5
    newer["measurements"][1]["limit"]["name"] = "new-limit"
    done = flipbench("report", bundle_with(newer))
    assert done.returncode == 0
    assert [word for word in ("new-code", "new-limit", "new-word") if word in done.stdout] == ["new-code", "new-limit"]


@pytest.mark.parametrize("place", WORDS[1:4], ids=lambda place: place[-1])
def test_no_command_guesses_what_a_gate_verdict_or_metric_means(place, bundle_with, server, flipbench):
    newer = with_value(place, "new-word")
    server.answers = [(200, STATUS | {"status": "completed"}), (200, newer)]
    for command in (["report", bundle_with(newer)], ["status", newer["id"], "--wait", "--api", server.url]):
        done = flipbench(*command)
        assert done.returncode != 0
        assert f"{place[-1]} is 'new-word'" in done.stderr
        assert "Upgrade flipbench" in done.stderr
