"""A study's result, from its evidence alone."""

from collections.abc import Mapping
from datetime import UTC, datetime

from flipbench.core.analysis import resuming, verdicts
from flipbench.core.analysis.capacity_results import add_capacities
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.measurements import measure
from flipbench.core.analysis.same_rounds import describe_comparisons
from flipbench.core.analysis.single_sample import note_single_samples
from flipbench.core.decision.gate import fails_gate
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.diagnosis.explain import explain
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.results import ArmFacts, Measurement, Result, WorkloadFacts
from flipbench.core.measure.cpu import withheld_finding
from flipbench.core.models import Value
from flipbench.core.planning.plan import Arm, Plan
from flipbench.core.pricing.bill import price
from flipbench.core.state.records import Record
from flipbench.results.bundle.environment import changes_on_resuming, environment_of

_CUT_SHORT = "It stopped before it had all the rounds that it wanted, to keep within its time, cost or size."
_TOO_MANY_ROUNDS = (
    "A verdict needs more rounds than are worth running. Widen stop.margin, move a bound away from its figure, "
    "use longer trials, or run it where the storage is quieter."
)


def build_result(record: Record, evidence: Evidence) -> Result:
    """Builds a study's result from its evidence. A study that was refused early has no plan, and gets no figures."""
    plan, inventory = evidence.plan, evidence.inventory
    result = Result(
        id=record.id,
        name=record.name,
        status=record.status,
        cause=record.cause,
        gate="fail",
        bundle=record.bundle,
        description=record.description,
        series=record.series,
        labels=record.labels,
        seed=plan.seed if plan else None,
        margin=plan.margin if plan else 0.05,
        started_at=timestamp(record.started_at),
        finished_at=timestamp(record.finished_at),
        findings=[*inventory.not_restored.values(), *inventory.findings],
    )
    for facts in inventory.targets:
        result.findings += facts.findings
    if plan:
        _analyse(result, plan, evidence)
        price(result, plan, evidence, record)
    result.gate = "fail" if fails_gate(result) else "pass"
    return result


def timestamp(at: float | None) -> str | None:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if at else None


def _analyse(result: Result, plan: Plan, evidence: Evidence) -> None:
    left, tally, completed = evidence.outstanding(), evidence.tally, result.status == "completed"
    result.arms = [_arm_facts(plan, arm, evidence) for arm in plan.arms]
    result.workloads = [
        WorkloadFacts(
            name=w.name,
            metric=w.metric,
            fio=w.fio,
            varied=w.varied,
            preset=w.preset,
            trial=verdicts.trial_length(plan, tally, number),
            auto_runtime=verdicts.auto_runtime(plan, tally, number),
            command=w.cells[0].command.run if w.cells[0].command else None,
            figure=w.figure,
        )
        for number, w in enumerate(plan.workloads)
    ]
    result.measurements = _measurements(plan, left, evidence)
    result.comparisons = verdicts.comparisons(plan, left)
    result.notices = [*plan.notices]
    if completed and resuming.was_cut_short(plan, left, evidence):
        result.notices.append(_CUT_SHORT)
    note_single_samples(result.comparisons, plan, evidence)
    describe_comparisons(result, evidence)
    explain(result, plan, evidence, left.same())
    _explain_withheld_cpu(result, evidence)
    add_capacities(result, plan, tally)
    result.rounds_to_resume = resuming.rounds_to_resume(plan, left, evidence, completed)
    if result.rounds_to_resume:
        result.seconds_to_resume = resuming.seconds_to_resume(plan, left, evidence, result.rounds_to_resume)
    if resuming.needs_too_many_rounds(left, result.rounds_to_resume):
        result.notices.append(_TOO_MANY_ROUNDS)
    if plan.resumptions:
        _add_inherited(result, plan, evidence)


def _add_inherited(result: Result, plan: Plan, evidence: Evidence) -> None:
    """Adds what a resumed study must say of the one that it took over."""
    resumption = plan.resumptions[-1]
    result.resumes = resumption.study
    result.regressions, result.suspected = list(resumption.regressions), list(resumption.suspected)
    result.findings += changes_on_resuming(plan, evidence)


def _measurements(plan: Plan, left: Outstanding, evidence: Evidence) -> list[Measurement]:
    measurements = {
        (w, a): measure(evidence, workload.name, arm.name, workload.metric)
        for w, workload in enumerate(plan.workloads)
        for a, arm in enumerate(plan.arms)
    }
    for (workload, _), measurement in measurements.items():
        measurement.figure = plan.workloads[workload].figure
    unchecked = left.is_unchecked()
    for judged in left.judged:
        question, judgement, long_trials = judged
        measurement = measurements[question.workload, question.arm]
        if question.bound is not None:
            measurement.expectations.append(verdicts.expectation(plan, judged, question.bound, unchecked))
        if question.kind == "level":
            found = judgement.estimate
            measurement.value, measurement.interval = (found.ratio, found.ratios) if found else (None, None)
            measurement.long_trials = long_trials
        if not question.compares:
            prefix = f"Job '{question.job}': " if question.job else ""
            _add_new(measurement, [finding.reworded(prefix + finding.message) for finding in judgement.findings])
    for measurement in measurements.values():
        if shortage := evidence.tail(measurement.workload, measurement.arm, measurement.metric).shortage():
            _add_new(measurement, [shortage])
    return [*measurements.values()]


def _add_new(measurement: Measurement, findings: list[Finding]) -> None:
    known = {finding.code for finding in measurement.findings}
    measurement.findings += [finding for finding in findings if finding.code not in known]


def _explain_withheld_cpu(result: Result, evidence: Evidence) -> None:
    """Puts a finding with the figures in place of the judge's, which has none."""
    cases = [(c.findings, c.workload, (c.arm, c.baseline)) for c in result.comparisons if c.metric == "cpu"]
    for m in result.measurements:
        if "cpu" in (m.metric, *(expectation.metric for expectation in m.expectations if not expectation.job)):
            cases.append((m.findings, m.workload, (m.arm, m.arm)))
    for findings, workload, arms in cases:
        trials = [trial for arm in dict.fromkeys(arms) for trial in evidence.good.get((workload, arm), [])]
        if finding := withheld_finding(trials):
            findings[:] = [*(known for known in findings if known.code != finding.code), finding]


def _arm_facts(plan: Plan, arm: Arm, evidence: Evidence) -> ArmFacts:
    keys, others = _keys_of(plan, arm), [_keys_of(plan, other) for other in plan.arms]
    return ArmFacts(
        name=arm.name,
        baseline=arm.baseline,
        target=plan.target_of(arm).describe(),
        clients=arm.clients,
        settings=arm.settings,
        fio=arm.fio,
        env=arm.env,
        varied=arm.varied,
        factors={key: value for key, value in keys.items() if any(other.get(key) != value for other in others)},
        storage=arm.storage,
        environment=environment_of(plan, arm, evidence),
    )


def _keys_of(plan: Plan, arm: Arm) -> dict[str, Value]:
    """Returns an arm's plain values, under their places in a study file."""
    fleet = plan.rig.fleets[arm.fleet]
    sections: dict[str, Mapping[str, object]] = {
        "target": plan.rig.target_keys[arm.target],
        "clients": fleet.model_dump(mode="json") | {"count": arm.clients} if fleet else {},
        "settings": arm.settings,
        "fio": arm.fio,
        "env": arm.env,
    }
    places = ((f"{section}.{key}", value) for section, keys in sections.items() for key, value in keys.items())
    return {place: value for place, value in places if isinstance(value, Value)}
