"""A result from fio output that was not run as a study. The first side is the baseline.

These runs were not paired, so those that ran in a row count as one. A difference in the work, or one
failed run, makes a comparison invalid: here nothing shows that a failure spared the other runs.
"""

from collections import defaultdict
from itertools import pairwise

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.measurements import measure, sample_of
from flipbench.core.analysis.same_rounds import describe_comparisons
from flipbench.core.decision.goals import ChangeGoal
from flipbench.core.decision.judge import Caveat
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, Direction, Flow, concurrent
from flipbench.core.formats.metrics import Metric, default_metric, is_latency, operation_of, percentile_of
from flipbench.core.formats.results import ArmFacts, Comparison, Result, WorkloadFacts
from flipbench.core.formats.trials import BlockSummary, Reading, TrialSummary, metadata_readings, readings_of
from flipbench.core.stats import intervals
from flipbench.core.stats.across_time import estimate_across_time
from flipbench.results.imported import judging
from flipbench.results.imported.caveats import SideRuns, account_caveats, submit_omitted, ways_of
from flipbench.results.imported.groups import Group
from flipbench.results.imported.judging import Compared, Criteria, Sides
from flipbench.results.imported.operations import operations_of
from flipbench.results.imported.pairing import Repeat, Variant, differences
from flipbench.results.imported.sides import PairedWorkload, Side, line_up
from flipbench.results.imported.waits import omits_submit

# Below this, start-up, caches and fio's millisecond clock decide the figures.
_SHORTEST_SECONDS = 1.0
# After a break of this length, a run is taken not to share the noise of the one before.
_SESSION_BREAK_SECONDS = 3600
# Two sessions show their spread so badly that even a loss of half could be undecided.
_FEWEST_SESSIONS = 3
_TAKE_TURNS = "Run the sides in turns, with normal or JSON output, or let `flipbench run` interleave them."


def compare(sides: list[Side], varied: frozenset[str], criteria: Criteria | None = None) -> Compared:
    """Returns each side compared with the first. The result has no id or bundle yet."""
    criteria = criteria or Criteria()
    workloads, baseline = line_up(sides, varied), sides[0].name
    result = Result(
        id="",
        name=" vs ".join(side.name for side in sides),
        status="completed",
        gate="pass",
        bundle="",
        margin=criteria.margin,
        arms=[_arm_facts(side, baseline, workloads, varied) for side in sides],
        findings=[finding for side in sides for finding in side.findings],
    )
    compared = Compared(result, _blocks(sides, workloads))
    for block in compared.blocks:
        compared.evidence.add(block.model_copy(deep=True))
    count = sum(len(workload.variants) - 1 for workload in workloads if baseline in workload.variants)
    for workload in workloads:
        first = next(iter(workload.variants.values()))
        metric = criteria.metric_for(_default_metric(first), bool(first.typical.group.operation))
        options = {key: value for key, value in sorted(first.work.options.items()) if key not in varied}
        result.workloads.append(WorkloadFacts(name=workload.name, metric=metric, fio=dict(options)))
        result.measurements += [measure(compared.evidence, workload.name, arm, metric) for arm in workload.variants]
        if baseline in workload.variants:
            result.comparisons += [
                _comparison(
                    compared.evidence,
                    workload,
                    baseline,
                    arm,
                    metric,
                    varied,
                    intervals.STUDY_ALPHA / count,
                    criteria.margin,
                )
                for arm in workload.variants
                if arm != baseline
            ]
        if absent := [side.name for side in sides if side.name not in workload.variants]:
            message = f"{workload.name} ({first.typical.file}) has no one match in {', '.join(absent)}."
            result.findings.append(new_finding("unpaired", message))
    for measurement in result.measurements:
        # fio's own percentiles leave out the wait for syncs.
        if measurement.write:
            measurement.write.includes_sync = False
    describe_comparisons(result, compared.evidence)
    judging.set_gate(result)
    return compared


def _default_metric(variant: Variant) -> Metric:
    if variant.typical.group.operation:
        return "ops"
    flows = variant.typical.group.flows.values()
    seen = sum(flow.bytes for flow in flows) / max(sum(flow.ios for flow in flows), 1)
    return default_metric(variant.work.number("bs") or seen)


def _arm_facts(side: Side, baseline: str, workloads: list[PairedWorkload], varied: frozenset[str]) -> ArmFacts:
    variants = [workload.variants[side.name] for workload in workloads if side.name in workload.variants]
    values = {option: {variant.work.get(option) or "unknown" for variant in variants} for option in sorted(varied)}
    environment = {"fio version": ", ".join(sorted({repeat.run.version or "unknown" for repeat in side.repeats}))}
    if not all(variant.work.whole for variant in variants):
        environment["options"] = "not all are in the output"
    return ArmFacts(
        name=side.name,
        baseline=None if side.name == baseline else baseline,
        target=side.source,
        fio={option: ", ".join(sorted(seen)) for option, seen in values.items()},
        environment=environment,
    )


def _blocks(sides: list[Side], workloads: list[PairedWorkload]) -> list[BlockSummary]:
    """Arranges the repeats as the blocks of a study.

    A side's first block has its first repeat of each workload, and so on.
    """
    blocks: list[BlockSummary] = []
    for side in sides:
        rounds: dict[int, list[TrialSummary]] = defaultdict(list)
        for workload in workloads:
            for number, repeat in enumerate(variant.repeats if (variant := workload.variants.get(side.name)) else ()):
                rounds[number].append(_trial(repeat, workload.name, side.name))
        for number, trials in rounds.items():
            name = f"{len(blocks):06d}-imported"
            blocks.append(BlockSummary(name=name, kind="counted", round=number, arm=side.name, trials=trials))
    return blocks


def _trial(repeat: Repeat, workload: str, arm: str) -> TrialSummary:
    group = repeat.group
    findings = [
        finding.model_copy(update={"message": f"{repeat.file}: {finding.message}"}) for finding in group.findings
    ]
    failure = next((finding for finding in findings if finding.severity == "error"), None)
    ended_at = repeat.run.ended_at
    return TrialSummary(
        name=repeat.file,
        workload=workload,
        arm=arm,
        started_at=ended_at - group.seconds if ended_at else 0,
        ended_at=ended_at or group.seconds,
        flows=_flows(group),
        sync=group.sync,
        metadata=operations_of(group),
        readings=_readings(group),
        failure=failure,
        findings=[finding for finding in findings if finding is not failure],
    )


def _flows(group: Group) -> dict[Direction, Flow]:
    """Returns the group's reads, writes and trims. Metadata has none, though fio reports it as reads."""
    if group.operation:
        return {}
    return {direction: group.flows[direction] for direction in DIRECTIONS if direction in group.flows}


def _readings(group: Group) -> dict[Metric, Reading]:
    """Returns the metrics that the group's figures really show."""
    return {metric: each for metric, each in _timed_readings(group).items() if not _omits_submit(group, metric, each)}


def _omits_submit(group: Group, metric: Metric, reading: Reading | None) -> bool:
    percentile = percentile_of(metric)
    return bool(percentile and reading and omits_submit(group, ways_of(metric), percentile, reading.value))


def _timed_readings(group: Group) -> dict[Metric, Reading]:
    """Returns the metrics that the output has, less those that leave out the wait for syncs."""
    if operations := operations_of(group):
        return metadata_readings(operations)
    if "mixed" in group.flows:
        together = readings_of({"read": concurrent([*group.flows.values()])}, group.sync)
        readings = {metric: reading for metric, reading in together.items() if operation_of(metric) != "read"}
    else:
        readings = readings_of(_flows(group), group.sync)
    if not _syncs(group):
        return readings
    if group.sync:
        return judging.without_write_percentiles(readings)
    # Terse output and old versions do not time syncs, so the mean leaves them out too.
    return {m: reading for m, reading in readings.items() if not is_latency(m) or operation_of(m) == "read"}


def _syncs(group: Group) -> bool:
    asked = any(group.work.get(option) not in (None, "0") for option in ("fsync", "fdatasync"))
    return bool(group.sync) or (asked and [*group.flows] != ["read"])


def _short_runs(variants: list[Variant]) -> list[Finding]:
    lengths = [repeat.group.seconds for variant in variants for repeat in variant.repeats if repeat.group.seconds]
    if min(lengths, default=_SHORTEST_SECONDS) >= _SHORTEST_SECONDS:
        return []
    message = f"Runs as short as {min(lengths) * 1000:.0f} ms measure start-up and caches more than the storage."
    return [new_finding("short-run", message)]


def _comparison(
    evidence: Evidence,
    workload: PairedWorkload,
    baseline: str,
    arm: str,
    metric: Metric,
    varied: frozenset[str],
    alpha: float,
    margin: float,
) -> Comparison:
    own, other = (evidence.good[workload.name, name] for name in (arm, baseline))
    failed = [trial for name in (baseline, arm) for trial in evidence.failed[workload.name, name]]
    seen = [finding for trial in (*failed, *other, *own) for finding in (trial.failure, *trial.findings) if finding]
    findings = [*judging.one_of_each(seen), *_short_runs([workload.variants[name] for name in (baseline, arm)])]
    caveats, sides = [Caveat.note(finding) for finding in findings], Sides(workload.name, baseline, arm, metric)
    if fault := _fault(evidence, workload, sides, varied):
        return judging.judged_comparison(sides, evidence, None, [fault, *caveats], margin, alpha)
    runs = [
        SideRuns(name, _groups(workload, name), [trial.readings[metric].value for trial in trials])
        for name, trials in ((baseline, other), (arm, own))
    ]
    caveats += account_caveats(runs[0], runs[1], ChangeGoal(metric, margin))
    if any(caveat.forces for caveat in caveats):
        return judging.judged_comparison(sides, evidence, None, caveats, margin, alpha)
    own_sessions, other_sessions = _sessions(own, other, metric), _sessions(other, own, metric)
    estimate = estimate_across_time(own_sessions, other_sessions, alpha)
    if min(len(own), len(other)) < 2:
        estimate = estimate._replace(half_width=None)
    known = all(workload.variants[name].work.whole for name in (baseline, arm))
    unknown = "" if known else " Options that the output does not show could not be compared."
    drift = "Drift beyond the spread of the runs would look like a change."
    if not estimate.changes:
        timing = new_finding("single-run", "One run on a side cannot show its own noise." + unknown)
    elif any(session.count > 1 for session in (*own_sessions, *other_sessions)):
        timing = new_finding("not-interleaved", f"Runs in a row count as one. {drift}{unknown}", _TAKE_TURNS)
    else:
        timing = new_finding("not-interleaved", f"These runs were not paired. {drift}{unknown}")
    caveats.append(judging.timing_caveat(timing))
    return judging.judged_comparison(sides, evidence, estimate, caveats, margin, alpha)


def _sessions(runs: list[TrialSummary], others: list[TrialSummary], metric: Metric) -> list[intervals.Sample]:
    """Splits a side's runs wherever a long break, or a run of the other side, came between them.

    They are all one session if any does not show when it ran, or if they form only two batches.
    """
    if not all(run.started_at for run in runs):
        return [sample_of(runs, metric)]
    runs = sorted(runs, key=lambda run: run.started_at)
    sessions = [runs[:1]]
    for last, run in pairwise(runs):
        took_turns = any(last.started_at < other.started_at < run.started_at for other in others)
        if took_turns or run.started_at - last.ended_at > _SESSION_BREAK_SECONDS:
            sessions.append([])
        sessions[-1].append(run)
    if len(sessions) < min(_FEWEST_SESSIONS, len(runs)):
        return [sample_of(runs, metric)]
    return [sample_of(session, metric) for session in sessions]


def _groups(workload: PairedWorkload, side: str) -> list[Group]:
    return [repeat.group for repeat in workload.variants[side].repeats]


def _fault(evidence: Evidence, workload: PairedWorkload, sides: Sides, varied: frozenset[str]) -> Caveat | None:
    """Returns why two sides cannot be compared, if they cannot."""
    names = (sides.baseline, sides.arm)
    if found := differences(workload.variants[sides.baseline], workload.variants[sides.arm], varied):
        return judging.invalid("options-differ", judging.options_differ(found, *names))
    for failed in (trial for name in names for trial in evidence.failed[workload.name, name]):
        explanation = f"{failed.failure.message} {failed.failure.remedy}" if failed.failure else None
        return Caveat("failed-trial", forces="invalid", explanation=explanation)
    for name in names:
        if any(sides.metric not in trial.readings for trial in evidence.good[workload.name, name]):
            groups, metric = _groups(workload, name), sides.metric
            if any(_omits_submit(group, metric, _timed_readings(group).get(metric)) for group in groups):
                return judging.invalid("metrics-missing", submit_omitted(name, groups, metric))
            group = groups[0]
            missing = judging.metric_missing(sides.metric, name, _syncs(group), bool(group.operation))
            return judging.invalid("metrics-missing", missing)
    return None
