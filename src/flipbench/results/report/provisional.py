"""The verdicts of a running study, a line each, for showing while its long trials check them."""

from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.tally import Judged
from flipbench.core.formats.metrics import format_metric
from flipbench.core.planning.plan import Plan
from flipbench.core.text import clipped
from flipbench.results.report.wording import METRIC_NAMES, signed

# These go into the study's record, which must stay small.
_MAX_LINES, _MAX_COLUMNS = 12, 200


def provisional_lines(plan: Plan, left: Outstanding) -> list[str]:
    lines = [clipped(line, _MAX_COLUMNS) for judged in left.judged if (line := _line(plan, left, judged))]
    if len(lines) > _MAX_LINES:
        return [*lines[:_MAX_LINES], f"and {len(lines) - _MAX_LINES:,} more"]
    return lines


def _line(plan: Plan, left: Outstanding, judged: Judged) -> str | None:
    question, judgement, _ = judged
    if judgement.estimate is None and not (question.compares and judgement.verdict in ("better", "worse")):
        return None
    workload = plan.workloads[question.workload]
    case, metric = workload.name, METRIC_NAMES[question.metric]
    if len(plan.arms) > 1:
        case += f", {' against '.join(plan.arms[arm].name for arm in question.arms)}"
    if question.compares:
        change = left.change(judged)
        return f"{case}: {judgement.answer}" + ("" if change is None else f" ({metric} {signed(change)})")
    level = None
    # The result gives a lower bound in place of such an estimate.
    if judgement.estimate and not judgement.is_open_ended:
        level = format_metric(question.metric, judgement.estimate.ratio, workload.figure)
    if question.bound is None:
        return level and f"{case}: {level}"
    answer = f"{case}: {metric} {workload.bounds[question.bound].text} is {judgement.answer}"
    return f"{answer} ({level})" if level else answer
