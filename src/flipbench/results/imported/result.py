"""A result from fio output that was not run as a study. The first side is the baseline.

Nobody interleaved these runs, so intervals are Welch's and say so. A difference in the work, or one
failed run, makes a comparison invalid: here nothing shows that a failure spared the other runs.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from flipbench.core.analysis import intervals
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.measurements import describe_changes, measure, sample_of
from flipbench.core.analysis.verdicts import fails_gate
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, concurrent
from flipbench.core.formats.metrics import Metric, default_metric
from flipbench.core.formats.results import ArmFacts, Comparison, Result, WorkloadFacts
from flipbench.core.formats.trials import BlockSummary, TrialSummary, readings_of
from flipbench.results.imported.pairing import Repeat, Variant, differences
from flipbench.results.imported.sides import PairedWorkload, Side, line_up

MARGIN = 0.05


@dataclass
class Compared:
    result: Result
    # With their histograms, which `evidence` has merged.
    blocks: list[BlockSummary]
    evidence: Evidence = field(default_factory=Evidence)


def compare(sides: list[Side], varied: frozenset[str]) -> Compared:
    """The result has no id or bundle yet."""
    workloads, baseline = line_up(sides, varied), sides[0].name
    result = Result(
        id="",
        name=" vs ".join(side.name for side in sides),
        status="completed",
        gate="pass",
        bundle="",
        margin=MARGIN,
        arms=[_arm_facts(side, baseline, workloads, varied) for side in sides],
        findings=[finding for side in sides for finding in side.findings],
    )
    compared = Compared(result, _blocks(sides, workloads))
    for block in compared.blocks:
        compared.evidence.add(block.model_copy(deep=True))
    count = sum(len(workload.variants) - 1 for workload in workloads if baseline in workload.variants)
    for workload in workloads:
        first = next(iter(workload.variants.values()))
        metric = _metric(first)
        options = {key: value for key, value in sorted(first.work.options.items()) if key not in varied}
        result.workloads.append(WorkloadFacts(name=workload.name, metric=metric, fio=dict(options)))
        result.measurements += [measure(compared.evidence, workload.name, arm, metric) for arm in workload.variants]
        if baseline in workload.variants:
            result.comparisons += [
                _comparison(compared.evidence, workload, baseline, arm, metric, varied, intervals.STUDY_ALPHA / count)
                for arm in workload.variants
                if arm != baseline
            ]
        if absent := [side.name for side in sides if side.name not in workload.variants]:
            message = f"{workload.name} ({first.typical.file}) has no one match in {', '.join(absent)}."
            result.findings.append(new_finding("unpaired", message))
    result.gate = "fail" if fails_gate(result) or not result.comparisons else "pass"
    return compared


def _metric(variant: Variant) -> Metric:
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
    """A side's first block has its first repeat of each workload, and so on."""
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
        flows={direction: group.flows[direction] for direction in DIRECTIONS if direction in group.flows},
        readings=readings_of({"read": concurrent([*group.flows.values()])} if group.flows else {}),
        failure=failure,
        findings=[finding for finding in findings if finding is not failure],
    )


def _comparison(
    evidence: Evidence,
    workload: PairedWorkload,
    baseline: str,
    arm: str,
    metric: Metric,
    varied: frozenset[str],
    alpha: float,
) -> Comparison:
    own, other = (evidence.good[workload.name, name] for name in (arm, baseline))
    failed = [trial for name in (baseline, arm) for trial in evidence.failed[workload.name, name]]
    seen = [finding for trial in (*failed, *other, *own) for finding in (trial.failure, *trial.findings) if finding]
    comparison = Comparison(
        workload=workload.name,
        baseline=baseline,
        arm=arm,
        metric=metric,
        change=None,
        interval=None,
        rounds=min(len(own), len(other)),
        verdict="invalid",
        findings=_one_of_each(seen),
    )
    if found := differences(workload.variants[baseline], workload.variants[arm], varied):
        what = "; ".join(f"{option} is {a} in {baseline}, but {b} in {arm}" for option, (a, b) in found.items())
        flags = " ".join(f"--vary {option}" for option in found)
        remedy = f"Repeat both sides with the same options or, if that is the thing being tested, add {flags}."
        comparison.findings.insert(0, new_finding("options-differ", f"The sides did different work: {what}.", remedy))
    if found or failed:
        return comparison
    estimate = intervals.welch(sample_of(own, metric), sample_of(other, metric), alpha)
    comparison.change, comparison.interval = math.expm1(estimate.mean), estimate.changes
    comparison.verdict = intervals.verdict(estimate.changes, metric, MARGIN)
    comparison.changes = describe_changes(own, other)
    known = all(workload.variants[name].work.whole for name in (baseline, arm))
    caveat = "" if known else " Options that the output does not show could not be compared."
    if estimate.changes:
        message = "These runs did not take turns, so drift between the sides would look like a change."
        comparison.findings.append(new_finding("not-interleaved", message + caveat))
    else:
        comparison.findings.append(new_finding("single-run", "One run on a side cannot show its own noise." + caveat))
    return comparison


def _one_of_each(findings: list[Finding]) -> list[Finding]:
    counts, firsts = (
        Counter(finding.code for finding in findings),
        {finding.code: finding for finding in reversed(findings)},
    )
    return [
        firsts[code].model_copy(update={"message": f"{firsts[code].message} {count} runs have this finding."})
        if count > 1
        else firsts[code]
        for code, count in counts.items()
    ]
