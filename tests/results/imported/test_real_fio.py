"""Real fio prints one run in three formats, and each is read by itself."""

import random
import re
import subprocess

import pytest

from tests.results.imported.samples import codes, run, runs


def fio(folder, *options):
    arguments = ["fio", "--clocksource=clock_gettime", *options]
    return subprocess.run(arguments, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


@pytest.mark.parametrize("seed", range(12))
def test_the_three_formats_of_one_run_agree(tmp_path, seed):
    choose = random.Random(seed).choice
    version = 3 + seed % 3
    options = ["--output-format=normal,terse,json+", f"--terse-version={version}", "--size=4m", "--runtime=150ms"]
    options += ["--time_based", *choose([[], ["--group_reporting"]])]
    for number in range(choose([1, 2])):
        pattern = choose(["read", "randwrite", "randrw", *(["trimwrite"] if version > 3 else [])])
        engine = "null" if pattern == "trimwrite" else choose(["null", "psync"])
        options += [f"--name=job{number}", "--stonewall", f"--rw={pattern}", f"--ioengine={engine}"]
        options += [f"--bs={choose(['512', '4k', '12k', '256k'])}", f"--numjobs={choose([1, 3])}"]
        options += choose([[], ["--rate_iops=400"]])
    printed = fio(tmp_path, *options)
    (document,) = re.findall(r"^\{$.*?^\}$", printed, re.DOTALL | re.MULTILINE)
    lines = printed.replace(document, "").splitlines(keepends=True)
    exact = run(document)
    assert len(runs(printed)) == 1
    assert all(group.flows for group in exact.groups)
    for form in ("terse", "normal"):
        other = run("".join(line for line in lines if (";fio-" in line) == (form == "terse")))
        assert other.form == form
        for theirs, ours in zip(exact.groups, other.groups, strict=True):
            assert (ours.flows.keys(), ours.work.get("bs").lstrip("~")) == (theirs.flows.keys(), theirs.work.get("bs"))
            for way, flow in theirs.flows.items():
                assert ours.flows[way].seconds == flow.seconds
                assert ours.flows[way].ios == pytest.approx(flow.ios, rel=0.005, abs=3)
                assert ours.flows[way].bytes == pytest.approx(flow.bytes, rel=0.005, abs=3072)
                # As fio timed them: only json+ has the histogram from which a paced job's waits are added.
                means = [[job.sides[way].latency_mean_us for job in group.jobs] for group in (ours, theirs)]
                assert means[0] == pytest.approx(means[1], rel=0.01)


@pytest.mark.parametrize("sync", ["--fsync=1", "--fdatasync=2", "--sync_file_range=write:4"])
def test_write_latency_includes_every_kind_of_sync_in_text_as_in_json(tmp_path, sync):
    printed = fio(tmp_path, "--name=a", "--size=64k", "--rw=write", sync, "--output-format=normal,json")
    (document,) = re.findall(r"^\{$.*?^\}$", printed, re.DOTALL | re.MULTILINE)
    exact, text = (run(part).groups[0] for part in (document, printed.replace(document, "")))
    assert exact.jobs[0].sync.total_us > 0
    assert text.flows["write"].latency_mean_us == pytest.approx(exact.flows["write"].latency_mean_us, rel=0.01)


@pytest.mark.parametrize("form", ["normal", "json", "terse"])
def test_real_interim_reports_are_one_run_and_real_repeats_are_two(tmp_path, form):
    job = ["--name=a", "--size=1m", "--rate_iops=200", "--time_based", f"--output-format={form}"]
    # Terse lines have no clock, so the first report must come well before the last, even on a busy machine.
    interim = run(fio(tmp_path, *job, "--runtime=4400ms", "--status-interval=1"))
    assert interim.groups[0].seconds >= 4.3
    assert "interim" in interim.notes[-1]
    assert len(runs("".join(fio(tmp_path, *job, "--runtime=1100ms") for _ in range(2)))) == 2


@pytest.mark.parametrize("form", ["normal", "json"])
@pytest.mark.parametrize("grouped", [0, 1])
def test_a_job_that_really_could_not_open_its_file_is_found(tmp_path, form, grouped):
    for number in range(3):
        (tmp_path / f"a.{number}.0").write_bytes(bytes(2**20))
    job = ["--name=a", "--size=1m", "--numjobs=4", "--allow_file_create=0", "--runtime=200ms", "--time_based"]
    printed = fio(tmp_path, *job, "--rate_iops=100", f"--group_reporting={grouped}", f"--output-format={form}")
    assert "lost-job" in codes(run(printed))


@pytest.mark.parametrize(("version", "name"), [(3, "read;4k"), (5, "a;1;0;50%=2;")])
def test_a_terse_line_is_read_though_its_name_holds_the_separator(tmp_path, version, name):
    job = [f"--name={name}", "--filename=a", "--size=1m", "--ioengine=null"]
    (group,) = run(fio(tmp_path, *job, "--output-format=terse", f"--terse-version={version}")).groups
    assert (group.name, group.flows["read"].bytes) == (name, pytest.approx(2**20, abs=1024))
