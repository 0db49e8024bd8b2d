"""The figure in a command's output, and what its report says of the target and the cache."""

import pytest

from flipbench.core.formats.commands import CommandReport, ShellCommand
from flipbench.core.formats.tasks import TrialReport
from flipbench.core.measure.command import read_figure, summarize_command


@pytest.mark.parametrize(
    ("pattern", "output", "value", "resolution"),
    [
        (r"tps = (\S+)", "tps = 1.5\ntps = 1234.5 (without connections)\r\n", 1234.5, 0.1 / 1234.5),
        (r"took (\S+)", "It took 1,234,000.", 1234000, 1 / 1234000),
        (r"^(.*) rows$", " 2.5e3 rows\nbye", 2500, 0.04),
        (r"run=(\d+)-", "run=250-251msec", 250, 0.004),
    ],
)
def test_the_last_match_is_the_figure_and_its_last_digit_the_resolution(pattern, output, value, resolution):
    assert read_figure(pattern, output) == pytest.approx((value, resolution))


@pytest.mark.parametrize(
    ("pattern", "output", "said"),
    [
        (r"tps = ([\d.]+)", "tps = 1,234.5", "part of a number"),
        (r"([\d.]+) tps", "1,234.5 tps", "part of a number"),
        (r"(\d+) s", "0.25 s", "part of a number"),
        (r"([\d.]+) s", "gain: -3.5 s", "part of a number"),
        (r"x=([\d.]+)", "x=1.2e6", "part of a number"),
        (r"(\S+) s", "1,5 s", "not a number"),
        (r"(\S+) s", "nan s", "not a number"),
        (r"IOPS=(\S+)", "IOPS=12.5k", "not a number"),
        (r"(\S+) s", "0.00 s", "zero"),
        (r"done(\d)?", "done", "not a number"),
    ],
)
def test_what_is_not_one_whole_positive_number_is_refused(pattern, output, said):
    with pytest.raises(ValueError, match=said):
        read_figure(pattern, output)


@pytest.mark.parametrize(
    ("filesystem", "keys", "codes"),
    [
        ("ext4", {"changed_folder": True}, []),
        ("ext4", {"read_bytes": 0, "written_bytes": 8192}, ["target-untouched"]),
        ("ext4", {"read_bytes": 0, "written_bytes": 10**8}, ["folder-unused"]),
        ("ext4", {"prepared_entries": 1, "read_bytes": 4096}, []),
        ("ext4", {"prepared_entries": 1, "read_bytes": 0}, ["target-untouched"]),
        ("nfs4", {"prepared_entries": 1, "read_bytes": 0}, []),
        ("ext4", {"changed_folder": True, "prepared_bytes": 100, "cached_bytes": 50}, ["cache-kept"]),
        ("zfs", {"changed_folder": True, "prepared_bytes": 100}, ["cache-kept"]),
    ],
)
def test_findings_say_what_the_command_did_not_reach(filesystem, keys, codes):
    report = CommandReport(stage="command", started_at=0, ended_at=1, run_seconds=1, **keys)
    whole = TrialReport(exit_code=0, started_at=0, ended_at=1, filesystem=filesystem)
    command = ShellCommand(run="x", time_limit_seconds=1, study_dir=".")
    trial = summarize_command("t", "w", "a", command, [(whole, report.model_dump_json())])
    assert [finding.code for finding in trial.findings] == codes
