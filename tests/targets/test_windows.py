"""FSx's daily backup and weekly maintenance: foreseen by `plan`, and marked in the trials that they overlap."""

from datetime import UTC, datetime

import pytest

from flipbench.core.planning.build import make_plan
from flipbench.results.outlook import build_outlook
from flipbench.targets.fsx_windows import windows_of
from tests.doubles.fsx import windows_at
from tests.doubles.openzfs import OPENZFS, add_openzfs
from tests.ontap_bench import NFS, study_of
from tests.targets.ontap.test_space import NoPrices

pytest_plugins = ["tests.ontap_bench"]
FAR = -3 * 3600


def messages(findings):
    return " ".join(finding.message for finding in findings if finding.code == "service-window")


def test_day_1_is_monday_and_a_window_may_cross_midnight():
    [window] = windows_of({"WeeklyMaintenanceStartTime": "7:23:45"})
    monday = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
    assert [window.overlaps(monday + at, monday + at + 60) for at in (-1000, -930, 0, 890, 910)] == [0, 1, 1, 1, 0]
    assert window.overlaps(monday, monday + 14 * 86400) == 3


@pytest.mark.parametrize("target", [NFS, OPENZFS], ids=["ontap", "openzfs"])
def test_plan_warns_of_a_window_that_the_study_may_meet_and_names_the_other(bench, target):
    zfs = add_openzfs(bench.aws, bench.now, "subnet-0123456789abcdef0", bench.fsx)
    bench.aws.add(NoPrices())
    bench.fsx.windows = windows_at(bench.now() + 120, bench.now() + FAR)
    zfs.file_system["OpenZFSConfiguration"] |= bench.fsx.windows
    outlook = build_outlook(make_plan(study_of(target, {})), bench.aws.client)
    assert ("backup" in messages(outlook.findings), "maintenance" in messages(outlook.findings)) == (True, False)
    assert any("weekly maintenance" in notice for notice in outlook.notices)


@pytest.mark.parametrize(
    ("backup", "maintenance", "said"), [(-60, FAR, "daily backup"), (FAR, -60, "weekly maintenance"), (FAR, FAR, "")]
)
def test_a_measurement_says_that_its_trials_ran_in_a_window(bench, backup, maintenance, said):
    bench.fsx.windows = windows_at(bench.now() + backup, bench.now() + maintenance)
    [measurement] = bench.run(study_of(NFS, {})).bundle.result().measurements
    assert said in messages(measurement.findings) and bool(said) == bool(messages(measurement.findings))
