"""A study's result, from its evidence alone."""

from datetime import UTC, datetime

from flipbench.core.analysis import verdicts
from flipbench.core.analysis.capacity_results import add_capacities
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.measurements import measure
from flipbench.core.analysis.placement import qualify_by_placement
from flipbench.core.analysis.resuming import advise_resuming, replay
from flipbench.core.analysis.same_rounds import describe_comparisons
from flipbench.core.analysis.support import check_support
from flipbench.core.analysis.tally import Tally
from flipbench.core.diagnosis.explain import explain
from flipbench.core.formats.results import ArmFacts, Measurement, Result, WorkloadFacts
from flipbench.core.planning.plan import Arm, Plan
from flipbench.core.pricing.bill import price
from flipbench.core.state.records import Record
from flipbench.results.bundle.environment import changes_on_resuming, environment_of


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
    result.gate = "fail" if verdicts.fails_gate(result) else "pass"
    return result


def timestamp(at: float | None) -> str | None:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if at else None


def _analyse(result: Result, plan: Plan, evidence: Evidence) -> None:
    tally = replay(plan, evidence)
    _drop_misleading_trials(plan, tally, evidence)
    result.arms = [_arm_facts(plan, arm, evidence) for arm in plan.arms]
    result.workloads = [
        WorkloadFacts(
            name=w.name,
            metric=w.metric,
            fio=w.fio,
            varied=w.varied,
            preset=w.preset,
            auto_runtime=verdicts.auto_runtime(plan, tally, number),
        )
        for number, w in enumerate(plan.workloads)
    ]
    result.measurements = _measurements(plan, tally, evidence)
    result.comparisons = verdicts.comparisons(plan, tally)
    result.notices = plan.notices
    qualify_by_placement(result.comparisons, plan, evidence)
    describe_comparisons(result.comparisons, evidence)
    explain(result, plan, evidence, tally.same(plan))
    check_support(result, plan, evidence)
    add_capacities(result, plan, tally, evidence)
    advise_resuming(result, plan, tally, evidence)
    if plan.resumptions:
        _add_inherited(result, plan, evidence)


def _add_inherited(result: Result, plan: Plan, evidence: Evidence) -> None:
    """Adds what a resumed study must say of the one that it took over."""
    resumption = plan.resumptions[-1]
    result.resumes = resumption.study
    result.regressions, result.suspected = list(resumption.regressions), list(resumption.suspected)
    result.findings += changes_on_resuming(plan, evidence)


def _drop_misleading_trials(plan: Plan, tally: Tally, evidence: Evidence) -> None:
    """Discards short trials that were given up, even if the study ended before any full-length one replaced them."""
    for number, length in tally.lengths.items():
        if length.full_length:
            for arm in plan.arms:
                evidence.drop_short_trials((plan.workloads[number].name, arm.name))


def _measurements(plan: Plan, tally: Tally, evidence: Evidence) -> list[Measurement]:
    measurements = {
        (w, a): measure(evidence, workload.name, arm.name, workload.metric)
        for w, workload in enumerate(plan.workloads)
        for a, arm in enumerate(plan.arms)
    }
    for question in tally.questions:
        measurement = measurements[question.workload, question.arm]
        if question.bound is not None:
            measurement.expectations.append(verdicts.expectation(plan, tally, question, question.bound))
        if question.kind == "level":
            found = tally.estimate(question)
            measurement.value, measurement.interval = (found.ratio, found.ratios) if found else (None, None)
        if question.baseline is None:
            known = {finding.code for finding in measurement.findings}
            measurement.findings += [finding for finding in question.findings if finding.code not in known]
    return [*measurements.values()]


def _arm_facts(plan: Plan, arm: Arm, evidence: Evidence) -> ArmFacts:
    return ArmFacts(
        name=arm.name,
        baseline=arm.baseline,
        target=plan.target_of(arm).describe(),
        clients=arm.clients,
        settings=arm.settings,
        fio=arm.fio,
        varied=arm.varied,
        environment=environment_of(plan, arm, evidence),
    )
