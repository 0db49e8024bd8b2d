"""What a command's report says of the target and the cache."""

import pytest

from flipbench.core.formats.commands import CommandReport, ShellCommand
from flipbench.core.formats.tasks import TrialReport
from flipbench.core.measure.command import summarize_command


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


@pytest.mark.parametrize(("output", "advised"), [('mkdir "db": Permission denied', True), ("No such file", False)])
def test_a_command_that_is_denied_is_told_how_to_work_as_another_user(output, advised):
    report = CommandReport(stage="prepare", started_at=0, ended_at=1, problem="exit-code", detail="1", output=output)
    command = ShellCommand(run="true", time_limit_seconds=1, study_dir=".")
    trial = summarize_command("t", "w", "a", command, [(None, report.model_dump_json())])
    assert ("as another user" in trial.failure.remedy) == advised
