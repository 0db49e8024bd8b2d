import json
import re

import pytest
from click.testing import CliRunner

from flipbench.cli.commands import init
from flipbench.cli.starting import study_from_job_file
from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.core.study.model import Study
from flipbench.loading.study_file import load_study


@pytest.fixture
def planned(tmp_path, study_file):
    def plan(text, study=None, **keys):
        (tmp_path / "job.fio").write_bytes(text.encode() if isinstance(text, str) else text)
        with load_study(study_file(workloads=[{"job_file": "job.fio", **keys}], **study or {})) as loaded:
            sent = Study.parse(json.loads(loaded.as_json()))
            return {workload.name: workload.cells[0] for workload in make_plan(sent, "linux").workloads}

    return plan


def test_globals_reach_later_sections_and_stonewall_starts_a_workload(planned):
    cells = planned(
        "[global]\nblocksize=8k ; eight\nsize=1m\n[a]\nreadwrite = randread\n[b]\nrw=write\nnumjobs=2\n"
        "# then\n[global]\nbs=16k\n[c]\nwait_for_previous\n[c]\nstonewall=1\n"
    )
    shapes = {name: [(job["rw"], job["bs"], job["numjobs"]) for job in cell.jobs] for name, cell in cells.items()}
    alone = [("read", "16k", 1)]
    assert shapes == {"a+b": [("randread", "8k", 1), ("write", "8k", 2)], "c": alone, "c-2": alone}


def test_the_job_file_wins_over_the_study_and_loses_to_the_workload(planned):
    text = "[a]\nbssplit=4k/50:8k/50\niodepth=4\nruntime=2\nsize=${UNSET}"
    cells = planned(text, {"fio": {"iodepth": 2, "direct": 1}}, bs=["16k", "32k"], size="2m")
    assert [*cells] == ["a-16k", "a-32k"]
    (job,) = cells["a-16k"].jobs
    assert [job.get(key) for key in ("bssplit", "iodepth", "direct", "runtime", "size")] == [None, 4, 1, "2s", "2m"]


def test_only_the_chosen_sections_are_read(planned):
    text = "[global]\nstonewall\n[a]\n[b]\nexec_prerun=true\n[c]\n"
    assert [*planned(text, sections=["c", "a"])] == ["a", "c"]
    with pytest.raises(BadInput, match=r"workloads\[0\].sections: .*no section 'd'"):
        planned(text, sections="d")


def test_includes_variables_and_arithmetic_are_resolved(planned, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPTH", "16")
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/one.fio").write_text("iodepth=${DEPTH}\ninclude two.fio\n")
    (tmp_path / "parts/two.fio").write_text("size=(2^3 * 1m)\nbs=$pagesize/$pagesize*8192")
    (job,) = planned("[a]\ninclude parts/one.fio\n")["a"].jobs
    assert (job["iodepth"], job["size"], job["bs"]) == (16, "8m", "8k")


@pytest.mark.parametrize(
    ("lines", "option", "value"),
    [
        ("size=1000KiB\nbs=1000", "size", "1000000"),
        ("size=1KiB\nkb_base=1000\nbs=512", "size", "1k"),
        ("size=0x100000", "size", "1m"),
        ("filesize=1m\nnrfiles=8", "size", "8m"),
        ("bssplit=4k/50:8k/50\nbs=1m", "bssplit", "4k/50:8k/50"),
        ("bssplit=4k/50:8k/50\nbsrange=1m-2m", "bssplit", "4k/50:8k/50"),
        ("rw=read", "direct", 0),
        ("buffered=0", "direct", 1),
        ("norandommap", "norandommap", 1),
        ("ioengine=io_uring\nfixedbufs", "fixedbufs", 1),
    ],
)
def test_values_mean_what_they_mean_to_fio(planned, lines, option, value):
    assert planned(f"[a]\n{lines}\n")["a"].jobs[0][option] == value


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_a_job_file_saved_on_windows_is_read(planned, encoding):
    assert planned("; 測定\r\n[a]\r\nbs=8k\r\n".encode(encoding))["a"].jobs[0]["bs"] == "8k"


def test_paths_and_reporting_are_replaced_with_a_notice_and_a_shared_file_stays_shared(planned, caplog):
    cell = planned("[a]\nfilename=/srv/x\nnumjobs=2\nwrite_bw_log=/srv/y\nioengine=windowsaio\n")["a"]
    assert (cell.files, cell.jobs[0]["ioengine"]) == ("shared", "psync")
    assert "/srv" not in cell.model_dump_json()
    assert all(word in caplog.text for word in ("filename", "write_bw_log", "windowsaio"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exec_prerun=true", "exec_prerun: It runs other programs"),
        ("exec_pre=true", "exec_pre: It runs other programs"),
        ("ioengine=exec", "ioengine: .* runs other code"),
        ("ioengine=external:x.so", "ioengine: .* runs other code"),
        ("filename=a:/dev/sdz", "filename: '/dev/sdz' is a device"),
        ("filename=\\\\.\\PhysicalDrive9", "filename: .* is a device"),
        ("read_iolog=trace", "read_iolog: A study cannot use"),
        ("verify=md5", "verify: A study cannot use"),
        ("iodeph=2", "iodeph: .*Did you mean 'iodepth'"),
        ("iodepth=", "iodepth: It has no value"),
        ("bs=${UNSET}", r"bs: \$\{UNSET\} is not set"),
        ("size=(1g/0)", "size: .* cannot be worked out"),
        ("size=1k", "size: That leaves a file smaller"),
        ("include missing.fio", "include: There is no file"),
        ("include job.fio", "include: These includes go round"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name_and_line(planned, line, message):
    with pytest.raises(BadInput, match=rf"job\.fio, line 3, {message}"):
        planned(f"[a]\n\n{line}\n")


def test_a_later_workloads_fault_keeps_its_own_place(tmp_path, study_file):
    (tmp_path / "job.fio").write_text("[global]\nstonewall\n[a]\n[b]\n[c]\n")
    path = study_file(workloads=[{"job_file": "job.fio"}, {"bs": "many"}])
    with pytest.raises(BadInput, match=r"workloads\[1\].bs"), load_study(path) as study:
        make_plan(study, "linux")


def test_init_writes_a_study_that_runs_and_both_give_the_notices(flipbench, tmp_path):
    job = "[global]\nsize=1m\nruntime=100ms\nramp_time=0\ndirectory=/srv\n[no]\nrw=read\n[1.10]\nrw=write\n"
    (tmp_path / "my.fio").write_text(job)
    assert "not used: directory" in flipbench("init", "--from", "my.fio").stderr
    study = (tmp_path / "study.yaml").read_text() + "stop: {rounds: 1}\n"
    (tmp_path / "study.yaml").write_text(study)
    (measured,) = json.loads(flipbench("run", "study.yaml", "--json").stdout)["measurements"]
    assert (measured["workload"], bool(measured["read"]), bool(measured["write"])) == ("no+1.10", True, True)
    (tmp_path / "study.yaml").write_text(study.partition("workloads:")[0] + "workloads: {job_file: my.fio}\n")
    done = flipbench("plan", "study.yaml", "--json")
    assert "not used: directory" in done.stderr
    assert json.loads(done.stdout)["workloads"][0]["name"] == "no+1.10"


def test_init_with_lab_fills_in_the_example(monkeypatch):
    monkeypatch.setattr("flipbench.cli.lab.fill_lab_ids", str.upper)
    assert "KIND: FSX-ONTAP" in CliRunner().invoke(init.command, ["--lab", "--output", "-"]).stdout


def test_each_of_other_peoples_job_files_gives_a_plan_or_a_line(shared):
    refused = {}
    for listed in json.loads((shared / "fio/jobs/manifest.json").read_text()):
        try:
            assert "workloads:" in study_from_job_file(shared / "fio/jobs" / listed["file"])
        except BadInput as error:
            refused[listed["file"].partition(".")[0]] = re.search(r"line (\d+)(?:, (\w+))?", str(error)).groups()
    assert refused == {
        "ssd-steadystate": ("21", "filename"),
        "eight-devices": ("34", "filename"),
        "xnvme-compare": ("70", "rw"),
        "oltp-placeholders": ("6", "direct"),
        "bw-include": ("1", None),
        "quick-include": ("1", None),
    }
