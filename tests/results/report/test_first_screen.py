"""The first lines of a result, which every format shares: the gate, what was measured, and the next step."""

import json

import pytest

from benchmarks.synthetic_bundle import write_bundle
from flipbench import read_result
from flipbench.core.formats.cpu import CpuFigures
from flipbench.core.formats.findings import new_finding
from flipbench.results.bundle import layout
from flipbench.results.report import html
from flipbench.results.report.document import Paragraph
from flipbench.results.report.junit import render_junit
from flipbench.results.report.markdown import render_markdown
from flipbench.results.report.sections import build_document
from flipbench.results.report.sentences import headline
from flipbench.results.report.terminal import print_result
from tests.compatibility.snapshots import HERE
from tests.results.report import studies


@pytest.fixture
def every_format(capsys, monkeypatch):
    monkeypatch.setattr(html, "svg_of", lambda spec: "")

    def render(bundle):
        result = bundle.result()
        print_result(result)
        page = html.render_html(result, bundle.evidence(), bundle).partition("<body>")[2].replace("&#39;", "'")
        return [" ".join(text.split()) for text in (capsys.readouterr().out, render_markdown(result), page)]

    return render


def lines_of(result, kind, **options):
    parts = build_document(result, **options).sections[0].parts
    return [part.text for part in parts if isinstance(part, Paragraph) and part.kind == kind]


def test_no_format_speaks_of_a_gate_unless_it_is_asked_for_or_the_study_has_an_expect(tmp_path, every_format):
    plain = write_bundle(tmp_path / "plain", {})
    bounded = write_bundle(tmp_path / "bounded", {"workloads": studies.reads(expect={"iops": "> 1"})})

    assert ["gate" in text.lower() for text in every_format(plain)] == [False] * 3
    assert ["The gate failed" in text for text in every_format(bounded)] == [True] * 3
    assert lines_of(plain.result(), "failed", gate_asked=True)[0].startswith("The gate failed: one comparison is worse")


def test_a_folder_that_is_named_after_a_file_system_is_shown_on_the_one_that_it_lies_on(tmp_path, every_format):
    arms = []
    for name in ("old", "btrfs"):
        (tmp_path / name).mkdir()
        arms.append({"name": name, "target": {"path": str(tmp_path / name)}})
    for text in every_format(write_bundle(tmp_path / "bundle", {"arms": arms})):
        assert "/btrfs (xfs). The targets of 'old' and 'btrfs' are on the same device or server." in text


def test_no_format_names_the_arm_of_a_study_that_has_none(tmp_path, every_format):
    keys = {"arms": ["measured"], "workloads": studies.reads(expect={"iops": "> 99999"})}
    bundle = write_bundle(tmp_path, keys)
    assert ": measured" not in render_junit(bundle.result())
    for text in every_format(bundle):
        shown = text.partition("To repeat it</h2>")[0]
        assert ("'randread-4k' gave" in shown, "'measured'" in shown, ">measured<" in shown) == (True, False, False)
        assert " measured |" not in shown


def undecided(folder, noise):
    result = write_bundle(folder, {"stop": {"rounds": 8}}, lambda workload, arm: 1, noise=noise).result()
    assert result.comparisons[0].reason == "noise"
    return result


def test_a_little_noise_is_answered_with_more_rounds_and_their_time(tmp_path):
    result = undecided(tmp_path, 0.06)
    # A round is two trials of 20 s, and writing the file may take 32 s.
    assert result.seconds_to_resume == pytest.approx(40 * result.rounds_to_resume + 32, rel=0.02)
    (step,) = lines_of(result, "next-step", api="http://127.0.0.1:1")
    assert step.startswith(f"More rounds should decide it, in up to {round(result.seconds_to_resume / 60)} min: ")
    assert step.endswith(f"{result.id} --rounds {result.rounds_to_resume} --api http://127.0.0.1:1`.")


def test_on_a_busy_or_very_noisy_machine_the_next_step_is_to_quiet_it(tmp_path):
    busy, noisy = undecided(tmp_path / "busy", 0.06), undecided(tmp_path / "noisy", 0.4)
    busy.measurements[0].cpu = CpuFigures(idle_cores=1.5)
    for result in (busy, noisy):
        assert "Stop other work on the machine" in lines_of(result, "next-step")[0]


def test_a_doubt_about_what_was_measured_comes_before_other_warnings(tmp_path):
    result = write_bundle(tmp_path, {}).result()
    assert lines_of(result, "next-step") == []
    result.findings = [new_finding("drift", "It fell."), new_finding("fits-in-cache", "It fits.")]
    assert lines_of(result, "next-step")[0].startswith("Raise working_set")


@pytest.mark.parametrize(("both", "more"), [(1.3, False), (2, True)])
def test_a_study_that_crosses_two_factors_says_what_each_does(tmp_path, both, more):
    hooks = {name: {"get": "true", "set": "true"} for name in ("filesystem", "noatime")}
    arms = [{"settings": {"hook.filesystem": ["ext4", "xfs"], "hook.noatime": ["no", "yes"]}}]
    speeds = [1, 1, 1.3, both]
    bundle = write_bundle(tmp_path, {"hooks": hooks, "arms": arms}, lambda workload, arm: speeds[arm], noise=0.001)

    sentence = headline(bundle.result())[0]

    assert sentence.startswith("One factor at a time: filesystem=xfs is faster (IOPS +")
    assert "; noatime=yes makes no difference in IOPS." in sentence
    assert ("Together they do not simply add up" in sentence) == more


def test_arms_that_are_not_every_combination_have_no_sentence_on_factors(tmp_path):
    arms = ["a", {"name": "b", "fio": {"numjobs": 2}}, {"name": "c", "fio": {"iodepth": 2}}]
    assert "factor" not in " ".join(headline(write_bundle(tmp_path, {"arms": arms}).result()))


def test_a_study_that_is_still_running_is_not_told_to_resume(tmp_path):
    result = undecided(tmp_path, 0.06)
    result.status = "running"
    assert lines_of(result, "next-step") == []


@pytest.mark.parametrize(("speed", "said"), [(1, True), (0.5, False)])
def test_a_same_from_the_same_files_is_qualified_at_once(tmp_path, speed, said):
    keys = {"hooks": studies.HOOKS, "arms": studies.ON_AND_OFF}
    result = write_bundle(tmp_path, keys, lambda workload, arm: speed**arm, noise=0.001).result()
    result.findings.append(new_finding("client-bound", "It was busy."))
    assert ("Both arms used the same files" in " ".join(headline(result))) == said
    assert ("changes_storage" in lines_of(result, "next-step")[0]) == said


def test_a_result_of_an_earlier_release_still_gives_the_change_in_latency_of_capped_arms():
    result = read_result(HERE / "format-1-a008cd2" / "bundles" / "original")
    assert "can hide a cost; the mean latency changed by " in headline(result)[1]


@pytest.mark.parametrize(("interval", "said"), [((380, 420), True), ((150, 1000), False)])
def test_a_result_of_an_earlier_release_still_names_a_job_that_clearly_did_worse(tmp_path, interval, said):
    bundle = write_bundle(tmp_path, {}, lambda workload, arm: 1, noise=0.001)
    old = json.loads(bundle.content(layout.RESULT))
    (comparison,) = old["comparisons"]
    del comparison["provisional"], comparison["side_effects"]
    comparison["job_changes"] = {"wal": {"p99": 1.0}}
    for m, value, ends in zip(old["measurements"], (200, 400), ((190, 210), interval), strict=True):
        m["jobs"] = [{"name": "wal", "metric": "p99", "value": value, "interval": ends}]
    bundle.files.write({layout.RESULT: json.dumps(old).encode()})
    assert ("job 'wal' of 'randread-4k' has a p99 latency 100% higher" in " ".join(headline(bundle.result()))) == said
