import math

import pytest

from benchmarks.replay import Trace
from flipbench.core.errors import BadInput
from flipbench.results.imported.result import compare
from flipbench.results.imported.runs import read_output
from flipbench.results.imported.sides import Side, parse_varied
from tests.results.imported.samples import codes, document, entry, normal, opening, terse


def compared(*texts_by_side, vary=()):
    sides = [Side(name, name) for name in "abc"[: len(texts_by_side)]]
    for side, texts in zip(sides, texts_by_side, strict=True):
        for number, text in enumerate(texts):
            side.add(f"{side.name}{number}", read_output(text.encode()))
    return compare(sides, parse_varied(vary, ())).result


def repeats(iops=1000, kib=4, **options):
    return [document(entry(iops + step, kib, options=options)) for step in (-5, 0, 5)]


def test_repeats_in_turns_give_welchs_interval_with_five_percent_shared():
    from scipy import stats

    rates = [[1000, 1020, 990], [800, 830, 790, 805]]
    sides = [timed_runs(side, range(-len(side), len(side), 2)) + repeats(kib=64) for side in rates]
    small, large = compared(*sides).comparisons
    expected = stats.ttest_ind(*([*map(math.log, side)] for side in rates[::-1]), equal_var=False)
    assert small.interval == pytest.approx([*map(math.expm1, expected.confidence_interval(0.975))], abs=5e-4)
    assert (small.verdict, small.rounds, small.metric, codes(small)) == ("worse", 3, "iops", ["not-interleaved"])
    assert (large.verdict, large.metric) == ("same", "bandwidth")


def test_one_run_on_either_side_decides_nothing():
    (found,) = compared(repeats(), repeats(500)[1:2]).comparisons
    assert (found.verdict, found.interval, codes(found)) == ("undecided", None, ["single-run"])
    assert found.change == pytest.approx(-0.5, abs=1e-4)


def test_a_copy_or_another_format_of_a_run_is_not_a_repeat():
    result = compared([normal(), normal(), document(entry())], repeats(500))
    assert (result.comparisons[0].verdict, codes(result)) == ("undecided", ["not-read", "not-read"])


def test_workloads_pair_by_what_they_did_across_names_and_formats():
    a = [normal("write-test", "randread"), normal("read-test", "randwrite", iops=300)]
    b = [document(entry(600, options={"rw": "randwrite"})), terse(1100)]
    changes = {found.workload: round(found.change, 3) for found in compared(a, b).comparisons}
    assert changes == {"randread-4k": 0.1, "randwrite-4k": 1.0}


def test_a_sweep_pairs_level_by_level_and_the_rest_is_listed():
    a = repeats(numjobs="1") + repeats(2000, numjobs="8", size="1g") + repeats(700, rw="read")
    result = compared(a, repeats(4000, numjobs="8", size="1g") + repeats(numjobs="1") + repeats(900, kib=16))
    verdicts = {found.workload: found.verdict for found in result.comparisons}
    assert verdicts == {"randread-4k-numjobs1": "same", "randread-4k-numjobs8": "better"}
    assert [(d.code, d.message.split()[0]) for d in result.findings] == [
        ("unpaired", "randread-16k"),
        ("unpaired", "read-4k"),
    ]


def test_a_failed_run_that_shows_other_options_still_invalidates_its_workload():
    failed = document(entry(40, options={"numjobs": "3"}, error=5))
    result = compared(repeats() + repeats(kib=16), [*repeats(1200), failed, *repeats(kib=16)])
    hit, spared = result.comparisons
    assert (hit.verdict, hit.change, codes(hit), spared.verdict) == ("invalid", None, ["io-error"], "same")
    assert (result.gate, codes(result)) == ("fail", [])


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("size", "2g"),
        ("runtime", "20"),
        ("numjobs", "2"),
        ("iodepth", "8"),
        ("ioengine", "io_uring"),
        ("filename", "/mnt/one"),
        ("nrfiles", "4"),
        ("direct", "1"),
        ("fsync", "1"),
    ],
)
def test_different_work_is_invalid_unless_it_is_declared(option, value):
    sides = repeats(size="1g"), repeats(800, **{"size": "1g", option: value})
    result = compared(*sides)
    (found,) = result.comparisons
    assert (found.verdict, found.change, found.findings[0].code, result.gate) == (
        "invalid",
        None,
        "options-differ",
        "fail",
    )
    assert f"{option} is " in found.findings[0].message
    assert compared(*sides, vary=[option]).comparisons[0].verdict == "worse"


def test_spelling_and_paths_are_no_difference():
    a = repeats(size="1G", runtime="60", filename="/mnt/a", buffered="0", iodepth="01", write_bw_log="a")
    b = repeats(size="1024m", runtime="1m", filename="/mnt/b", direct="1")
    assert compared(a, b).comparisons[0].verdict == "same"


def test_block_size_can_be_the_thing_tested():
    assert not compared(repeats(), repeats(kib=8)).comparisons
    assert [found.workload for found in compared(repeats(), repeats(kib=8), vary=["blocksize"]).comparisons] == [
        "randread"
    ]


def test_a_misspelt_vary_is_refused():
    with pytest.raises(BadInput, match="Did you mean 'iodepth'"):
        compared(repeats(), repeats(), vary=["iodepht"])


def test_without_options_a_different_length_shows_in_the_figures():
    assert compared([normal()], [normal(seconds=60)]).comparisons[0].verdict == "invalid"
    assert compared([normal()], [normal(iops=500, seconds=20)]).comparisons[0].change == pytest.approx(-0.5)


def test_a_cut_command_leaves_options_unknown_but_a_named_file_against_laid_out_ones_differs():
    named = normal(command="--name=job --filename=x --direct=1 ...", jobs=4)
    (found,) = compared([named], [normal(jobs=4)]).comparisons
    assert (found.verdict, "could not be compared" in found.findings[0].message) == ("undecided", True)
    laid_out = normal(jobs=4, between="job: Laying out IO file (1 file / 64MiB)\n")
    assert compared([named], [laid_out]).comparisons[0].verdict == "invalid"


@pytest.mark.parametrize(
    ("failed", "code"),
    [
        (normal(seconds=2, between="fio: terminating on signal 2\n"), "interrupted"),
        (normal(seconds=2, error=5), "io-error"),
        (opening(), "no-io"),
    ],
    ids=["interrupted", "error", "no results"],
)
def test_one_failed_run_makes_its_comparison_invalid(failed, code):
    (found,) = compared(repeats(), [failed, *repeats()]).comparisons
    assert (found.verdict, found.change, codes(found)) == ("invalid", None, [code])
    assert found.findings[0].message.startswith("b0: ")


def test_terse_jobs_with_different_names_are_not_taken_for_repeats():
    a = [terse(9000, name="seq"), terse(name="rand")]
    result = compared(a, [terse(500, name="rand"), terse(9900, name="seq")])
    assert {c.workload: round(c.change, 3) for c in result.comparisons} == {"read-4k-seq": 0.1, "read-4k-rand": -0.5}


def test_terse_output_shows_a_difference_in_depth_by_its_figures():
    deep = terse(4000).replace("100.0%;0.0%;0.0%;0.0%", "0.1%;0.1%;0.1%;99.7%")
    (found,) = compared([terse()], [deep]).comparisons
    assert "iodepth is about 1 in a, but about 8 in b" in found.findings[0].message


def test_every_side_is_compared_with_the_first():
    result = compared(repeats(), repeats(1500), repeats(500))
    assert [(c.baseline, c.arm, c.verdict) for c in result.comparisons] == [("a", "b", "better"), ("a", "c", "worse")]


def timed_runs(rates, minutes):
    return [document(entry(iops), at=1_800_000_000 + 60 * minute) for iops, minute in zip(rates, minutes, strict=True)]


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        pytest.param(range(5), range(5, 10), "undecided", id="one side after the other"),
        pytest.param(range(0, 10, 2), range(1, 10, 2), "worse", id="in turns"),
        pytest.param(range(0, 7200, 1440), range(7200, 14400, 1440), "worse", id="a run a day"),
    ],
)
def test_runs_in_a_row_count_as_one(before, after, verdict):
    rates = [960, 1040, 1000, 970, 1030]
    result = compared(timed_runs(rates, before), timed_runs([0.92 * iops for iops in rates], after))
    assert (result.comparisons[0].verdict, result.gate) == (verdict, "fail" if verdict == "worse" else "pass")


def test_unchanged_storage_that_drifts_is_seldom_called_different():
    trace, verdicts = Trace.wandering(0.1, memory_seconds=10), []
    for first in range(0, 1500, 25):
        starts = (range(start, start + 50, 5) for start in (first, first + 1800))
        sides = [[document(entry(trace.ios(at, at + 5) / 5, seconds=5), at=1e9 + at) for at in side] for side in starts]
        verdicts.append(compared(*sides).comparisons[0].verdict)
    assert verdicts.count("better") + verdicts.count("worse") <= 0.05 * len(verdicts)


@pytest.mark.parametrize("minutes", [(0, 1, 2, 200, 201, 202), (0, 1, 2, 306, 307, 308)], ids=["a break", "run again"])
def test_a_second_batch_of_runs_does_not_hide_a_clear_loss(minutes):
    before, after = [1000, 1010, 990, 1070, 1080, 1060], [700, 707, 693, 700, 707, 693]
    result = compared(timed_runs(before, minutes), timed_runs(after, range(300, 306)))
    assert (result.comparisons[0].verdict, result.gate) == ("worse", "fail")


@pytest.mark.parametrize(("after", "is_advised"), [((1, 3, 5), False), ((5, 6, 7), True)])
def test_only_sides_that_did_not_take_turns_are_told_to(after, is_advised):
    result = compared(timed_runs([1000, 1010, 990], (0, 2, 4)), timed_runs([500, 505, 495], after))
    assert any("in turns" in finding.remedy for finding in result.comparisons[0].findings) == is_advised
