import json
import os

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.workflow.engines.local.engine import Engine
from tests.doubles.ontap import OntapDouble
from tests.ontap_bench import BY_ADDRESS, CLIENT, study_of

pytest_plugins = ["tests.ontap_bench"]
READ_AHEAD = ({"ontap.read_ahead": "none"}, {"ontap.read_ahead": "file_prefetch"})


@pytest.fixture
def secret(home):
    (home / "secrets").mkdir(parents=True)
    (home / "secrets" / "ontap.json").touch(0o600)
    return home / "secrets" / "ontap.json"


@pytest.fixture
def ontap(secret, data):
    """Its volume is `data`, as if mounted there."""
    with OntapDouble() as double:
        double.folders["vol1"] = data
        secret.write_text(double.secret())
        yield double


def run_locally(path, monkeypatch):
    monkeypatch.setattr("flipbench.workflow.steps.report.render_html", lambda *_: "")
    engine = Engine()
    study_id = engine.submit(study_of(BY_ADDRESS | {"path": str(path)}, *READ_AHEAD))
    engine.run(study_id)
    return engine.index.get(study_id)


def test_a_local_study_flips_a_volume_without_aws_and_this_machine_is_no_stranger(ontap, data, flipbench, tmp_path):
    (data / "deep" / "er").mkdir(parents=True)
    ontap.connect("127.0.0.1", "/vol1", "nfs")
    before = ontap.configuration()
    study = study_of(BY_ADDRESS | {"path": str(data / "deep" / "er")}, *READ_AHEAD)
    (tmp_path / "study.json").write_text(study.as_json())

    done = flipbench("run", "study.json", "--json", "--out", "out", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert json.loads(done.stdout)["comparisons"][0]["verdict"] == "undecided"
    assert [change.body["aggressive_readahead_mode"] for change in ontap.changes] == ["file_prefetch", "none"]
    assert (ontap.configuration(), os.listdir(data / "deep" / "er")) == (before, [])
    assert "botocore" not in done.stderr
    written = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert "$PASS" not in done.stdout + done.stderr + written.decode(errors="replace")


def test_a_path_that_is_not_on_the_volume_is_refused_before_any_change(ontap, tmp_path, monkeypatch):
    (tmp_path / "unmounted").mkdir()
    assert "does not appear in the volume vol1" in run_locally(tmp_path / "unmounted", monkeypatch).cause
    assert (ontap.changes, os.listdir(tmp_path / "unmounted")) == ([], [])


def test_a_path_that_has_left_its_file_system_is_not_measured(ontap, data, monkeypatch):
    before = ontap.configuration()
    # It was on NFS when the study opened it, and the runner finds the disk beneath.
    monkeypatch.setattr("flipbench_runner.mounts.filesystem_of", lambda _: "nfs4")
    record = run_locally(data, monkeypatch)
    assert (record.status, ontap.configuration()) == ("failed", before)
    assert "not nfs4, so fio would not reach the target" in record.cause


def test_another_machine_is_a_stranger_to_a_local_study(ontap, data, monkeypatch):
    ontap.connect("192.0.2.7", "/vol1", "nfs")
    assert "other clients are connected: 192.0.2.7" in run_locally(data, monkeypatch).cause


def test_a_stale_secret_file_is_tried_once_until_it_is_saved_again(ontap, secret, data, monkeypatch):
    ontap.reset_password("rotated")
    for _ in range(2):
        assert f"refused the login in {secret}" in run_locally(data, monkeypatch).cause
    secret.write_text(ontap.secret())
    assert (run_locally(data, monkeypatch).status, ontap.failed_logins) == ("completed", 1)


def test_a_secret_file_that_is_open_to_others_or_missing_is_refused(ontap, secret, data, monkeypatch):
    secret.chmod(0o644)
    assert "chmod 600" in run_locally(data, monkeypatch).cause
    secret.unlink()
    assert f"{secret}: No such file" in run_locally(data, monkeypatch).cause
    assert ontap.exchanges == []


def test_clients_mount_the_data_address(bench):
    bench.put_secret()
    access = bench.opened(BY_ADDRESS | {"server": "Data.Example.Invalid"})
    mount = access.target.mount(access.facts, CLIENT)
    assert (mount.kind, mount.server, mount.export) == ("nfs", "data.example.invalid", "/vol1")


@pytest.mark.parametrize(("mounted", "status"), [("vol1", "completed"), ("another", "failed")])
def test_a_study_counts_only_if_its_clients_worked_in_the_volume(bench, mounted, status):
    bench.put_secret()
    bench.clients.connect, before = lambda mount: bench.folder_of(mounted), bench.ontap.configuration()
    record = bench.run(study_of(BY_ADDRESS, *READ_AHEAD)).record
    assert (record.status, "target.server" in (record.cause or "")) == (status, status == "failed")
    assert bench.ontap.configuration() == before


@pytest.mark.parametrize(
    ("keys", "study", "place"),
    [
        ({"path": "/mnt", "scratch": True}, {}, "target.scratch"),
        ({"path": "/mnt"}, {"clients": {}}, "target.path"),
        ({"address": "https://filer/api"}, {}, "target.address"),
        ({"protocol": "smb", "share": "a", "server": "192.0.2.1"}, {"clients": {"nodes": CLIENT.id}}, "target.server"),
        ({"volume": "vol*"}, {}, "target.volume"),
    ],
)
def test_plan_names_the_key_that_is_wrong(keys, study, place):
    with pytest.raises(BadInput, match=place):
        make_plan(study_of(BY_ADDRESS | keys, {}, **study))
