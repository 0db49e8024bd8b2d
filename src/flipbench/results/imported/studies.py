"""Compares studies that ran at different times, such as before and after an upgrade. Each study is one session."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from flipbench.core.analysis.evidence import CellKey, Evidence
from flipbench.core.analysis.measurements import measure, sample_of
from flipbench.core.analysis.same_rounds import describe_comparisons
from flipbench.core.decision.account_caveats import hides_untimed_waits, includes_untimed_waits, other_work, ran_alone
from flipbench.core.decision.goals import DECIDED, Answer, ChangeGoal
from flipbench.core.decision.judge import Caveat
from flipbench.core.errors import BadInput
from flipbench.core.fio.options import read_share
from flipbench.core.formats.compact import PackedHistogram
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import Metric, is_latency, percentile_of
from flipbench.core.formats.results import ArmFacts, Comparison, Measurement, Reason, Result, WorkloadFacts
from flipbench.core.formats.trials import BlockSummary, TrialSummary
from flipbench.core.measure.totals import CellTotals
from flipbench.core.planning.corrections import corrections
from flipbench.core.planning.plan import Cell
from flipbench.core.stats import intervals
from flipbench.core.stats.across_time import estimate_across_time, level_across_time
from flipbench.core.stats.intervals import Sample
from flipbench.results.bundle.layout import Bundle
from flipbench.results.history.conditions import describe_command, is_digest
from flipbench.results.imported import capacities, judging
from flipbench.results.imported.judging import Compared, Criteria, Sides
from flipbench.results.imported.sides import parse_varied
from flipbench.results.report.capacity import bound_text

_UNSET = "not set"
_REASONS: dict[str, Reason] = {"setting-not-proved": "setting-not-proved", "metrics-missing": "metrics-missing"}


@dataclass
class _StudyCell:
    """One workload under one arm, in one study."""

    key: CellKey
    evidence: Evidence
    measurement: Measurement
    # What its jobs were told to do, by option.
    work: dict[str, str]
    syncs: bool
    environment: dict[str, str]

    @property
    def trials(self) -> list[TrialSummary]:
        return self.evidence.good.get(self.key, [])

    @property
    def planned(self) -> Cell | None:
        """None for fio output that was imported."""
        return self.evidence.plan.cell(*self.key) if self.evidence.plan else None

    def sample(self, metric: Metric) -> Sample:
        """Returns its trials' readings of a metric."""
        if metric == "capacity":
            return capacities.sample_behind(self.measurement)
        return sample_of(self.trials, metric)


# By side, a cell of each of its studies.
_Row = dict[str, list[_StudyCell]]


def compare_studies(sides: Mapping[str, Sequence[Bundle]], vary: Iterable[str], criteria: Criteria) -> Compared:
    """Returns each side compared with the first, by workload and arm. The result has no id or bundle yet."""
    baseline = next(iter(sides))
    result = Result(id="", name=" vs ".join(sides), status="completed", gate="pass", bundle="", margin=criteria.margin)
    rows = _read_rows(sides, result)
    _number_digests([cell for row in rows.values() for cell in _cells(row)])
    varied = parse_varied(vary, {key for row in rows.values() for cell in _cells(row) for key in cell.work})
    compared = Compared(result, _blocks(rows, sides))
    for block in compared.blocks:
        compared.evidence.add(block.model_copy(deep=True))
    count = sum(len(row) - 1 for row in rows.values() if baseline in row)
    for name, row in rows.items():
        first = _cells(row)[0]
        metric = criteria.metric_for(first.measurement.metric, first.measurement.metadata is not None)
        options = {key: value for key, value in first.work.items() if key not in varied}
        figure = first.measurement.figure
        result.workloads.append(WorkloadFacts(name=name, metric=metric, fio=dict(options), figure=figure))
        for side, cells in row.items():
            _copy_histograms(cells, compared.evidence, name, side)
            result.measurements.append(measurement := measure(compared.evidence, name, side, metric))
            measurement.figure = figure
            if metric == "capacity":
                capacities.set_capacity(measurement, [cell.measurement for cell in cells])
            if baseline in row and side != baseline:
                pair, alpha = Sides(name, baseline, side, metric, figure), intervals.STUDY_ALPHA / count
                result.comparisons.append(_comparison(pair, row, compared.evidence, varied, criteria.margin, alpha))
        if absent := [side for side in sides if side not in row]:
            message = f"{name} has no workload and arm of the same names in {', '.join(absent)}."
            result.findings.append(new_finding("unpaired", message, "Run the same study on each side."))
    for side, bundles in sides.items():
        facts = _joined(cell.environment for row in rows.values() for cell in row.get(side, []))
        work = _joined(cell.work for row in rows.values() for cell in row.get(side, []))
        source = ", ".join(bundle.location for bundle in bundles)
        result.arms.append(
            ArmFacts(
                name=side,
                baseline=None if side == baseline else baseline,
                target=source,
                fio={key: value for key, value in work.items() if key in varied},
                environment=facts,
            )
        )
        if side != baseline:
            result.findings.append(_environment_changes(rows, baseline, side))
            result.notices += _declared_differences(result.arms[0], result.arms[-1])
    describe_comparisons(result, compared.evidence)
    judging.set_gate(result)
    return compared


def _cells(row: _Row) -> list[_StudyCell]:
    return [cell for cells in row.values() for cell in cells]


def _number_digests(cells: list[_StudyCell]) -> None:
    """Replaces each digest of a command's text or variables with a number, from which nothing can be guessed."""
    numbers: dict[str, dict[str, int]] = {}
    for cell in cells:
        for key in filter(is_digest, cell.work):
            seen = numbers.setdefault(key, {})
            cell.work[key] = f"value-{seen.setdefault(cell.work[key], len(seen) + 1)}"


def _read_rows(sides: Mapping[str, Sequence[Bundle]], result: Result) -> dict[str, _Row]:
    """Returns the studies' cells by row name, and adds a finding to `result` for each study that did not complete."""
    studies: list[tuple[str, Result, Evidence]] = []
    for side, bundles in sides.items():
        for bundle in bundles:
            evidence = bundle.evidence()
            study = bundle.result(evidence)
            if any(study.id == other.id for _, other, _ in studies):
                raise BadInput(bundle.location, f"Study {study.id} is given twice. Give each study once.")
            if study.status != "completed":
                message = (
                    f"The status of study {study.id}, in '{side}', is {study.status}. Its counted trials are used."
                )
                result.findings.append(new_finding("not-read", message, "Run it to its end for a surer answer."))
            studies.append((side, study, evidence))
    # Studies of one arm each pair by workload alone, whatever their arms are called.
    has_arms = any(len(study.arms) > 1 for _, study, _ in studies)
    rows: dict[str, _Row] = {}
    for side, study, evidence in studies:
        for measurement in study.measurements:
            name = f"{measurement.workload} ({measurement.arm})" if has_arms else measurement.workload
            rows.setdefault(name, {}).setdefault(side, []).append(_read_cell(study, evidence, measurement))
    return rows


def _read_cell(study: Result, evidence: Evidence, measurement: Measurement) -> _StudyCell:
    key = (measurement.workload, measurement.arm)
    position, arm = next((n, arm) for n, arm in enumerate(study.arms) if arm.name == measurement.arm)
    if evidence.plan:
        planned = next(w for w in evidence.plan.workloads if w.name == measurement.workload).cells[position]
        of_trial = {"files": planned.files, "pause": f"{planned.pause_seconds:g}s"}
        # A figure is about its trials, so short ones are other work than full-length ones.
        timing = evidence.timings.get(measurement.workload)
        if runtime_seconds := timing.runtime_seconds if timing else planned.runtime_seconds:
            of_trial["runtime"] = f"{runtime_seconds:g}s"
        jobs = [job | of_trial for job in planned.jobs]
        if planned.command:
            jobs = [{**describe_command(evidence.plan, *key), **of_trial}]
    else:
        jobs = [next(w for w in study.workloads if w.name == measurement.workload).fio | arm.fio]
    work = {}
    for option in sorted({option for job in jobs for option in job} - {"name"}):
        values = [str(job.get(option, _UNSET)) for job in jobs]
        work[option] = "+".join(values) if len(set(values)) > 1 else values[0]
    if capacity := measurement.capacity:
        work["capacity"] = bound_text(capacity) or "peak"
    syncs = any(str(job.get(o, 0)) != "0" and read_share(job) < 1 for job in jobs for o in ("fsync", "fdatasync"))
    for trial in evidence.good.get(key, []):
        # Older studies left the wait for syncs out of their percentiles.
        if syncs and trial.sync is None:
            trial.readings = judging.without_write_percentiles(trial.readings)
    settings = {name: str(value) for name, value in arm.settings.items()}
    environment = {"target": arm.target, "clients": str(arm.clients), **settings, **arm.environment}
    return _StudyCell(key, evidence, measurement, work, syncs, environment)


def _blocks(rows: dict[str, _Row], sides: Iterable[str]) -> list[BlockSummary]:
    """Returns the counted trials under their new names. A side's first block has each row's first trial, and so on."""
    blocks: list[BlockSummary] = []
    for side in sides:
        rounds: dict[int, list[TrialSummary]] = {}
        for name, row in rows.items():
            trials = [trial for cell in row.get(side, []) for trial in cell.trials]
            for number, trial in enumerate(trials):
                rounds.setdefault(number, []).append(trial.model_copy(update={"workload": name, "arm": side}))
        for number, trials in rounds.items():
            name = f"{len(blocks):06d}-imported"
            blocks.append(BlockSummary(name=name, kind="counted", round=number, arm=side, trials=trials))
    return blocks


def _copy_histograms(cells: list[_StudyCell], evidence: Evidence, name: str, side: str) -> None:
    for cell in cells:
        operations = {operation for trial in cell.trials for operation in trial.operations}
        for job in (None, *{job for trial in cell.trials for job in trial.jobs}):
            for operation in operations:
                histogram = cell.evidence.of_job(job).histograms.get((*cell.key, operation), PackedHistogram())
                evidence.of_job(job).histograms.setdefault((name, side, operation), PackedHistogram()).update(histogram)


def _inherited(row: _Row, names: Sequence[str]) -> dict[str, Caveat]:
    """Returns, by code, the findings of the sides' own studies. Each names every side that has it."""
    by_code: dict[str, dict[str, Finding]] = {}
    for name in names:
        for finding in (finding for cell in row[name] for finding in cell.measurement.findings):
            by_code.setdefault(finding.code, {})[name] = finding
    notes = {}
    for code, by_side in by_code.items():
        sides: dict[str, list[str]] = {}
        for name, finding in by_side.items():
            sides.setdefault(finding.message, []).append(f"'{name}'")
        text = " ".join(f"In {' and '.join(quoted)}: {message}" for message, quoted in sides.items())
        notes[code] = Caveat.note([*by_side.values()][-1].reworded(text))
    return notes


def _comparison(
    sides: Sides, row: _Row, evidence: Evidence, varied: frozenset[str], margin: float, alpha: float
) -> Comparison:
    metric, names = sides.metric, (sides.baseline, sides.arm)
    faults = [fault for name in names if (fault := _fault(name, row[name], metric))]
    caveats = [judging.invalid(_REASONS.get(fault.code, "failed-trial"), fault) for fault in faults]
    works = [_joined(cell.work for cell in row[name]) for name in names]
    if differences := {key: values for key, values in _differences(*works).items() if key not in varied}:
        caveats.insert(0, judging.invalid("options-differ", judging.options_differ(differences, *names)))
    if metric == "figure" and len({c.measurement.figure.better for c in _cells(row) if c.measurement.figure}) > 1:
        message = "The studies disagree on which way their figure is better."
        caveats.append(judging.invalid("options-differ", new_finding("options-differ", message)))
    if finding := _measured_differently([cell for name in names for cell in row[name]], metric):
        caveats.append(judging.invalid("options-differ", finding))
    inherited = _inherited(row, names)
    if caveats:
        return judging.judged_comparison(sides, evidence, None, [*caveats, *inherited.values()], margin, alpha)
    samples = [[cell.sample(metric) for cell in row[name] if cell.trials] for name in names]
    estimate = estimate_across_time(samples[1], samples[0], alpha)
    caveats = [*_accounts(row[sides.baseline], metric, "better"), *_accounts(row[sides.arm], metric, "worse")]
    if _compares_stat_cache(row[sides.baseline], row[sides.arm]):
        caveats = [caveat for caveat in caveats if caveat.reason != "fits-in-cache"]
    caveats += [*inherited.values(), judging.timing_caveat(_timing_finding(estimate, min(map(len, samples))))]
    ceilings = capacities.ceiling_caveats(
        ChangeGoal(metric, margin), *([cell.measurement for cell in row[n]] for n in names)
    )
    comparison = judging.judged_comparison(sides, evidence, estimate, [*caveats, *ceilings], margin, alpha)
    if ceilings:
        comparison.interval = None
        # Beside a lower bound, the true change could have either sign.
        if comparison.verdict not in ("better", "worse"):
            comparison.change = None
    comparison.baseline_value, comparison.value = (math.exp(level_across_time(side).mean) for side in samples)
    return comparison


def _measured_differently(cells: list[_StudyCell], metric: Metric) -> Finding | None:
    """Returns a finding if only some of the studies are of 0.1.0, which gave another figure for the same work."""
    planned = [cell.planned for cell in cells if cell.planned]
    clauses = dict.fromkeys(clause for cell in planned for clause in corrections(cell, metric))
    if not clauses or all(cell.counts_untimed_waits for cell in planned):
        return None
    message = f"The studies were measured in different ways: since 0.2.0, {'; '.join(clauses)}."
    return new_finding("options-differ", message, "Run the older study again.")


def _compares_stat_cache(one: list[_StudyCell], other: list[_StudyCell]) -> bool:
    """Returns whether the cache answered only one side's stats, on one target. Its effect is then what was asked."""
    if not all(cell.planned and cell.planned.metadata_operation == "stat" for cell in (*one, *other)):
        return False
    targets = {cell.environment["target"] for cell in (*one, *other)}
    cached = [{bool(CellTotals.of(c.trials).usual_finding("fits-in-cache")) for c in side} for side in (one, other)]
    return len(targets) == 1 and cached in ([{True}, {False}], [{False}, {True}])


def _accounts(cells: list[_StudyCell], metric: Metric, if_slower: Answer) -> Iterator[Caveat]:
    """Yields what a side's trials have against a verdict. `if_slower` is the verdict where that side is the slower."""
    for cell in cells:
        if cell.planned is None:
            continue
        totals = CellTotals.of(cell.trials)
        yield from other_work(cell.planned, None, metric, totals)
        if finding := ran_alone(cell.planned, None, metric, totals):
            yield Caveat("lower-bound-only", finding, DECIDED - {if_slower})
        is_too_low = percentile_of(metric) or (is_latency(metric) and hides_untimed_waits(cell.planned))
        finding = totals.usual_finding("untimed-wait")
        if finding and is_too_low and includes_untimed_waits(cell.planned, metric):
            yield Caveat("lower-bound-only", finding, DECIDED - {if_slower})


def _fault(side: str, cells: list[_StudyCell], metric: Metric) -> Finding | None:
    """Returns why a side cannot be judged. As in a study, a failed trial is left out while others remain."""
    trials = [trial for cell in cells for trial in cell.trials]
    if fault := capacities.fault_of(side, [cell.measurement for cell in cells], metric):
        return fault
    if not trials:
        return new_finding("no-io", f"'{side}' has no counted trial of this that worked.", "Run that study again.")
    for finding in (finding for cell in cells for finding in cell.measurement.findings):
        if finding.code == "setting-not-proved":
            return finding.reworded(f"A setting of '{side}' was not proved, so its trials may be of another.")
    if metric != "capacity" and any(metric not in trial.readings for trial in trials):
        return judging.metric_missing(metric, side, cells[0].syncs, cells[0].measurement.metadata is not None)
    return None


def _timing_finding(estimate: intervals.Estimate, fewest_studies: int) -> Finding:
    if estimate.half_width is None:
        return new_finding("single-run", "One trial on a side cannot show its own noise.", "Run more rounds.")
    if fewest_studies > 1:
        message = (
            "These studies ran at different times. The interval comes from the spread between each side's studies; "
            "anything else that changed between the sides would look like the change."
        )
        return new_finding("not-interleaved", message, "Where you can switch back and forth, use arms of one study.")
    message = (
        "These studies ran at different times. The interval lets a study be as far off as one of its trials; "
        "storage that varies more than that from day to day would look like a change."
    )
    return new_finding("not-interleaved", message, "Run each side on several days, and give its name once for each.")


def _joined(facts: Iterable[dict[str, str]]) -> dict[str, str]:
    """Returns each fact's different values, as one text."""
    listed = list(facts)
    keys = dict.fromkeys(key for each in listed for key in each)
    return {key: " or ".join(sorted({each.get(key, _UNSET) for each in listed})) for key in keys}


def _differences(one: dict[str, str], other: dict[str, str]) -> dict[str, tuple[str, str]]:
    pairs = {key: (one.get(key, _UNSET), other.get(key, _UNSET)) for key in one | other}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _declared_differences(baseline: ArmFacts, side: ArmFacts) -> list[str]:
    """Returns a sentence with both sides' values of the options that were declared to differ, if any were."""
    keys = sorted(baseline.fio | side.fio)
    changes = "; ".join(f"{key} {baseline.fio.get(key, _UNSET)} → {side.fio.get(key, _UNSET)}" for key in keys)
    return [f"Declared to differ, from '{baseline.name}' to '{side.name}': {changes}."] if keys else []


def _environment_changes(rows: dict[str, _Row], baseline: str, side: str) -> Finding:
    """Returns the finding that lists what differs between two sides' targets, clients, settings and versions."""
    arms_by_change: dict[str, dict[str, None]] = {}
    arms = set()
    for row in rows.values():
        if baseline not in row or side not in row:
            continue
        arm = row[side][0].measurement.arm
        arms.add(arm)
        facts = [_joined(cell.environment for cell in row[name]) for name in (baseline, side)]
        for key, (old, new) in _differences(*facts).items():
            old, new = ("not recorded" if value == _UNSET else value for value in (old, new))
            arms_by_change.setdefault(f"{key}: {old} → {new}", {})[arm] = None
    changes = [
        change if len(own) == len(arms) else f"{change} (in {', '.join(own)})" for change, own in arms_by_change.items()
    ]
    if not changes:
        message = f"Nothing recorded about the targets, clients or settings differs between '{baseline}' and '{side}'."
        return new_finding("environment", message, "If you expected a new version here, check that it is in place.")
    return new_finding("environment", f"Changed from '{baseline}' to '{side}': {'; '.join(changes)}.")
