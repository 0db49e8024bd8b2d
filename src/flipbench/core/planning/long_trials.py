"""`trial.sustain`, as planned: which workloads can have a long trial, and how it is timed."""

from flipbench.core.formats.trials import Timing
from flipbench.core.planning.blocks import DIAGNOSIS_RUNTIME_SECONDS, can_diagnose
from flipbench.core.planning.plan import Plan, Workload

# Of one workload under one arm: the first, and three repeats.
MAX_LONG_TRIALS = 4
# The defaults of `trial.sustain`, where `runtime` is left out and under `auto`.
_SUSTAIN_SECONDS, _AUTO_SUSTAIN_SECONDS = 120, 20
# The most of `stop.time` that one long trial under each arm takes.
TIME_SHARE = 0.25


def sustain_seconds(plan: Plan, workload: Workload, stated: float | None) -> float:
    """Returns the length of a workload's long trials, or 0 if it has none."""
    # A long trial has a ramp, and a ramp has fresh files of its own, for which the plan must have made room.
    if any(
        cell.runtime_seconds is None or (cell.files == "fresh" and not cell.ramp_seconds) for cell in workload.cells
    ):
        return 0
    seconds = stated
    if seconds is None:
        seconds = _AUTO_SUSTAIN_SECONDS if workload.auto else _SUSTAIN_SECONDS if workload.runtime_left_out else 0
    return min(seconds, int(plan.time_seconds * TIME_SHARE / len(plan.arms))) if plan.time_seconds else seconds


def has_long_trial(plan: Plan, number: int, timing: Timing | None) -> bool:
    """Returns whether a long trial would outlast a workload's counted ones. `timing` is theirs, if they are short."""
    workload = plan.workloads[number]
    full_seconds = max(cell.ramp_seconds + (cell.runtime_seconds or 0) for cell in workload.cells)
    return workload.sustain_seconds > (sum(timing) if timing else full_seconds)


def long_timing(plan: Plan, number: int) -> Timing:
    """Returns a long trial's timing. Its second half is measured, or a little more if that makes it a diagnosis."""
    seconds = plan.workloads[number].sustain_seconds
    measured = seconds / 2
    if any(covers_a_minute(plan, number, arm) for arm in range(len(plan.arms))):
        measured = max(measured, DIAGNOSIS_RUNTIME_SECONDS)
    return Timing(seconds - measured, measured)


def covers_a_minute(plan: Plan, number: int, arm: int) -> bool:
    """Returns whether a long trial is timed to cover a clock minute, so that it gives server metrics too."""
    long_enough = plan.workloads[number].sustain_seconds >= _SUSTAIN_SECONDS
    return long_enough and plan.diagnose_rounds != 0 and can_diagnose(plan, number, arm)
