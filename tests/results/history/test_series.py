import math
import random

import pytest

from benchmarks.index import CountedTable, reads_with
from flipbench.core.formats.findings import new_finding
from flipbench.core.state.records import new_id
from flipbench.results.history.entries import Entry, Level, LineKey, entry_of
from flipbench.results.history.lines import read_history
from flipbench.results.history.regressions import find_drops
from flipbench.results.history.series import SeriesStore
from flipbench.results.history.words import history_text, titled_lines
from flipbench.results.report.sentences import headline
from flipbench.workflow.engines.local.sqlite import SqliteTable
from tests.results.history.nights import judge, night


@pytest.fixture
def table(tmp_path):
    return CountedTable(SqliteTable(tmp_path / "state.sqlite"))


def store(table, *studies):
    for result, plan in studies:
        SeriesStore(table, "nightly").put(entry_of(result, plan))
    return read_history(table, "nightly", 30).lines


def test_a_title_says_how_its_workload_has_changed_since(table):
    def reads(**options):
        return [{"name": "w", "rw": "randread", "bs": "4k", "size": "1m"} | options]

    store(table, night(1), night(2, workloads=reads(bs="8k")), night(3, workloads=reads(bs="8k", norandommap=1)))
    titles = [title for title, _ in titled_lines(read_history(table, "nightly", 30, arm="b"))]
    assert titles == [
        f"w, {arms}: iops{since}"
        for since in (
            "",
            " (before the workload changed: norandommap unset → 1)",
            " (before the workload changed: bs 4k → 8k)",
        )
        for arms in ("b", "b against a")
    ]


def test_a_change_from_an_entry_that_has_no_options_is_not_guessed_at(table):
    SeriesStore(table, "nightly").put(entry_of(*night(1)).model_copy(update={"options": {}}))
    lines = store(table, night(2, workloads=[{"name": "w", "rw": "randread", "bs": "8k", "size": "1m"}]))
    assert [line.changed for line in lines] == [[]] * 6


def test_each_arm_and_each_comparison_is_a_line_and_storing_twice_adds_one_point(table):
    last = night(2, b=800)
    lines = store(table, last, night(1), last)
    assert [(line.arm, line.baseline, [point.value for point in line.points]) for line in lines] == [
        ("a", None, [1000, 1000]),
        ("b", None, [900, 800]),
        ("b", "a", pytest.approx([-0.1, -0.2])),
    ]


def test_a_changed_workload_starts_new_lines_and_a_new_seed_or_margin_does_not(table):
    deeper = [{"name": "w", "rw": "randread", "bs": "4k", "size": "1m", "iodepth": 7}]
    lines = store(table, night(1), night(2, seed=5, stop={"margin": "9%"}), night(3, workloads=deeper))
    assert [len(line.points) for line in lines] == [1, 1, 1, 2, 2, 2]


def test_a_new_target_or_version_is_marked_on_the_same_line_and_a_launched_clients_name_is_not(table):
    remote = {"clients": {"instance_type": "c7i.large"}}
    lines = store(
        table,
        night(1, environment={"fio version": "3.32", "host": "ip-1"}, **remote),
        night(2, environment={"fio version": "3.41", "host": "ip-2"}, **remote),
        night(3, target={"kind": "directory", "path": "/new"}, **remote),
    )
    for line in lines:
        assert [point.marks for point in line.points] == [[], ["fio version: 3.32 → 3.41"], ["target: /mnt → /new"]]


def test_only_sound_figures_enter():
    def arms_entered(spoil):
        result, plan = night(1)
        spoil(result)
        return [level.key[1:3] for level in entry_of(result, plan).levels]

    unproved = new_finding("setting-not-proved", "It was not.")
    assert arms_entered(lambda result: setattr(result, "status", "cancelled")) == []
    assert arms_entered(lambda result: setattr(result.measurements[1], "failed_trials", 1)) == [("a", None)]
    assert arms_entered(lambda result: result.measurements[0].findings.append(unproved)) == [("b", None)]
    assert arms_entered(lambda result: setattr(result.comparisons[0], "change", None)) == [("a", None), ("b", None)]


def test_a_drop_is_found_on_its_second_night_whether_or_not_it_is_stored_yet(table):
    series = SeriesStore(table, "nightly")
    store(table, *(night(number, b=900 + number) for number in range(1, 30)))
    first, second = (entry_of(*night(number, b=700)) for number in (30, 31))
    assert find_drops(series, first, 0.05).regressed == []
    series.put(first)
    found = find_drops(series, second, 0.05).regressed
    assert [(each.arm, each.baseline) for each in found] == [("b", None), ("b", "a")]
    assert found[0].change == pytest.approx(700 / 919.5 - 1, abs=1e-4)
    series.put(second)
    assert find_drops(series, second, 0.05).regressed == found


def run_nights(table, levels):
    """Judges and stores a study for each of arm b's levels. Returns their results."""
    return judge(table, *(night(number, b=level) for number, level in enumerate(levels)))


def test_a_drop_is_new_once_and_again_only_if_it_deepens_or_returns(table):
    steady = [900, 905, 895, 902] * 6
    results = run_nights(table, [*steady, *[760] * 3, *[600] * 3, 900, 900, 900, 760, 760])
    states = ["".join("r" if each.repeated else "N" for each in result.regressions[:1]) or "." for result in results]
    assert "".join(states[len(steady) :]) == ".Nr" + "rNr" + "..." + ".N"


def test_a_drop_within_the_mad_is_suspected_in_the_result_and_the_history_and_the_shift_is_marked(table):
    # Slow wandering widens the MAD, but not the steps between nights.
    wandering = [1000 * (1 + 0.06 * math.sin(number / 3)) for number in range(25)]
    results = run_nights(table, [*wandering, *[880] * 5])
    assert not any(result.regressions for result in results)
    assert [bool(result.suspected) for result in results[-5:]] == [False, True, True, True, True]
    assert "may have regressed" in " ".join(headline(results[-1]))
    history = read_history(table, "nightly", 30, arm="b")
    points = history.lines[0].points
    assert (points[-1].suspected, points[-5].shift) == (True, pytest.approx(-0.13, abs=0.04))
    assert "; suspected" in "".join(history_text(history))


def test_the_largest_study_fits_the_tables_rows_and_is_read_back_whole_in_pages(table):
    generator = random.Random(1)
    names = [generator.randbytes(100).hex() for _ in range(516)]
    levels = [
        Level(LineKey(workload, arm, None, "iops", generator.randbytes(4).hex()), value, (value / 3, value * 3), False)
        for workload in names[:500]
        for arm in names[500:]
        for value in [generator.random()]
    ]
    SeriesStore(table, "large").put(
        Entry(study=new_id(1), at="", facts={arm: {} for arm in names[500:]}, levels=levels)
    )
    assert len(levels) == 8000
    assert 300_000 <= table.largest_bytes < 350_000
    first = read_history(table, "large", 1)
    lines = first.lines + (last := read_history(table, "large", 1, after=first.next)).lines
    assert ([line.points[0].value for line in lines], last.next) == ([level.value for level in levels], None)


def test_a_page_of_the_list_and_a_history_cost_the_same_reads_however_many_studies_there_are(tmp_path):
    few, many = (reads_with(count, tmp_path / f"{count}.sqlite") for count in (100, 400))
    assert {name: cost[:2] for name, cost in few.items()} == {name: cost[:2] for name, cost in many.items()}
    assert all(cost.rows for cost in few.values())


def announced_nights(table, levels_by_night):
    """Judges a study for each list of levels, one level a line. Returns the nights that report a new drop."""
    results = judge(table, *(night(number, *levels) for number, levels in enumerate(levels_by_night)))
    return [number for number, result in enumerate(results) if any(not each.repeated for each in result.regressions)]


def test_one_drop_is_reported_once_though_its_lines_regress_on_different_nights(table):
    steady = [(1000 * level, 900 * level) for level in [1, 1.02, 0.98, 1.01] * 5]
    # On the first night, b is down by a little less than its noise allows.
    assert announced_nights(table, [*steady, (890, 860), *[(890, 820)] * 5]) == [21]


def test_a_later_drop_of_another_line_is_reported_too(table):
    steady = [(1000 * level, 900 * level) for level in [1, 1.02, 0.98, 1.01] * 5]
    assert announced_nights(table, [*steady, *[(800, 900)] * 3, *[(800, 600)] * 3]) == [21, 24]


def test_a_drop_that_follows_a_chance_bad_night_is_not_reported_again_the_night_after(table):
    steady = [(1000 * level, 900 * level) for level in [1, 1.02, 0.98, 1.01] * 5]
    assert announced_nights(table, [*steady, (1000, 800), *[(1000, 500)] * 4]) == [21]
