"""Gives each measurement its server figures, limit and findings, and each comparison those of its two sides."""

from dataclasses import dataclass, replace

from flipbench.core.analysis.evidence import CellKey, Evidence
from flipbench.core.diagnosis import cell_findings
from flipbench.core.diagnosis.arm_setup import ArmSetup, setup_of
from flipbench.core.diagnosis.client_gauges import client_gauges
from flipbench.core.diagnosis.counters import counter_views
from flipbench.core.diagnosis.limits import CLIENT_LIMITS, LIMITS, Observation, name_limit, remedy_for
from flipbench.core.diagnosis.load import all_have_rates, in_flight, is_direct, measured_load
from flipbench.core.diagnosis.metadata import metadata_findings
from flipbench.core.diagnosis.processor import processor_use
from flipbench.core.diagnosis.scaling import Scaling, scaling_of
from flipbench.core.diagnosis.server import Attribution, agrees
from flipbench.core.diagnosis.steadiness import Steadiness
from flipbench.core.diagnosis.tiering import tiering
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import higher_is_better
from flipbench.core.formats.results import Comparison, Limit, Measurement, Result
from flipbench.core.formats.tasks import ClientReport
from flipbench.core.measure.totals import CellTotals
from flipbench.core.planning.plan import Arm, Plan
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.plugins.storage import StorageModel

# Two arms at a limit of one name are at the same limit only if their throughput is this close.
_ONE_LIMIT = 1.1
_NOT_HELD = ("unknown", "latency-bound", "offered-rate")
_SUMMED_UP = ("fits-in-cache", "metrics-missing")


@dataclass
class _Explained:
    # A shell command has none.
    limit: Limit | None
    load: Load
    # Whether it is known to be at a limit, named or not.
    held: bool
    findings: list[Finding]
    storage: StorageModel | None


def explain(result: Result, plan: Plan, evidence: Evidence, same: set[tuple[int, int]]) -> None:
    """Adds to a result each cell's limit and findings.

    `same` holds the (workload, arm) numbers of each cell that was the same as its baseline.
    """
    measured = {(m.workload, m.arm): m for m in result.measurements if m.trials}
    attribution = Attribution(plan, evidence)
    views = {key: attribution.view(*key) for key in measured}
    counted_views = counter_views(plan, evidence)
    reports = {b.arm: report for b in evidence.blocks if b.counts for report in b.clients.values() if report.after}
    explained: dict[CellKey, _Explained] = {}
    for number, arm in enumerate(plan.arms):
        own = {n: m for n, workload in enumerate(plan.workloads) if (m := measured.get((workload.name, arm.name)))}
        loads = {n: measured_load(measurement, plan.workloads[n].cells[number]) for n, measurement in own.items()}
        scaling = scaling_of(plan, number, loads)
        explainer = _Explainer(plan, evidence, setup_of(plan, evidence.inventory, arm), reports.get(arm.name))
        for n, measurement in own.items():
            key = (measurement.workload, arm.name)
            counted = counted_views.get(key, ServerView())
            measurement.server = [*views[key].figures, *counted.figures]
            stand_in = _diagnosed_baseline(plan, n, arm, same, views, loads[n]) if not views[key].values else None
            view = views[measurement.workload, stand_in or arm.name]
            one = explained[key] = explainer.explain(measurement, loads[n], view, counted, scaling.get(n, Scaling()))
            if stand_in and view.values and one.limit:
                one.limit.evidence += f" The server's figures are those of '{stand_in}', which was the same."
            known = {finding.code for finding in measurement.findings}
            measurement.limit = one.limit
            measurement.findings += [finding for finding in one.findings if finding.code not in known]
    for comparison in result.comparisons:
        sides = {arm: explained.get((comparison.workload, arm)) for arm in (comparison.baseline, comparison.arm)}
        if comparison.change is not None:
            _qualify(comparison, {arm: side for arm, side in sides.items() if side}, plan.margin)
    result.tiering = tiering(plan, evidence)
    result.findings += _summed_up(explained)


def _diagnosed_baseline(
    plan: Plan, workload: int, arm: Arm, same: set[tuple[int, int]], views: dict[CellKey, ServerView], load: Load
) -> str | None:
    """Returns the baseline whose diagnosis stands in for this arm's, or None if the arm needs its own."""
    name, stand_in = plan.workloads[workload].name, None
    if not plan.diagnose_rounds:
        for _ in plan.arms:
            if arm.baseline is None or (workload, plan.arm_numbers[arm.name]) not in same:
                break
            stand_in, arm = arm.baseline, plan.arms[plan.arm_numbers[arm.baseline]]
    if stand_in is None or (name, stand_in) not in views:
        return None
    # Arms can be the same in latency and differ in throughput.
    diagnosed = views[name, stand_in].client_bytes_per_second
    return stand_in if not diagnosed or agrees(diagnosed, [load.bytes]) else None


class _Explainer:
    """Finds the limit and the findings of each of one arm's cells."""

    def __init__(self, plan: Plan, evidence: Evidence, setup: ArmSetup, report: ClientReport | None) -> None:
        self._plan, self._evidence, self._site = plan, evidence, setup
        facts = report.machine | report.after if report else {}
        memory, connections = facts.get("memory_bytes"), facts.get("nfs.nconnect", facts.get("smb.connections"))
        self._memory_bytes = memory if isinstance(memory, int) else 0
        self._connections = connections if isinstance(connections, int) else None
        self._networked = any(key in facts for key in ("nfs.nconnect", "dialect", "paths"))
        self._in_memory = cell_findings.in_memory(facts.get("filesystem"))

    def explain(
        self, measurement: Measurement, load: Load, view: ServerView, counted: ServerView, scaling: Scaling
    ) -> _Explained:
        """Returns a measurement's limit and findings. `view` is CloudWatch's, and `counted` the volume's own."""
        plan, setup = self._plan, self._site
        cell = plan.cell(measurement.workload, measurement.arm)
        trials = self._evidence.good[measurement.workload, measurement.arm]
        cells = len(plan.workloads) * len(plan.arms)
        unsteady = Steadiness(trials, measurement.metric, plan.margin, cells, measurement.figure).findings()
        if cell.command:
            own = [*filter(None, [self._in_memory]), *unsteady, *filter(_is_about_target, measurement.findings)]
            return _Explained(None, load, False, own, None)
        stored = load if is_direct(cell) else None
        counters = [one for trial in trials for one in trial.loads]
        target = setup.target_gauges(stored, replace(view, values=view.values | counted.values))
        fleet = plan.rig.fleets[plan.arms[plan.arm_numbers[measurement.arm]].fleet]
        processor = processor_use(trials, cell.job_count, bool(fleet and not fleet.nodes), self._networked)
        gauges = [*target, *processor.gauges, *client_gauges(setup, stored, view, counters, self._connections)]
        totals = CellTotals.of(trials)
        share, slow = totals.offered_share(cell, setup.clients), totals.shortfall(cell, setup.clients)
        complete = setup.storage is not None and setup.storage.knows_every_limit(target, view)
        # No storage publishes its limits on metadata.
        complete = complete and not cell.metadata_operation
        unknown_client = "The client's own limits are not known." if complete and not setup.client else ""
        if processor.finding:
            unknown_client = processor.finding.message
        limit = name_limit(
            Observation(
                load=load,
                latency_us=_latency_us(measurement),
                in_flight=in_flight(cell) * setup.clients,
                gauges=gauges,
                complete=complete and not unknown_client,
                scaling=scaling,
                offered_share=share if all_have_rates(cell) and not slow else None,
                lacking=view.finding.message if view.finding else unknown_client,
            )
        )
        bound = processor.finding if limit.name in ("unknown", "latency-bound") else None
        if limit.name in CLIENT_LIMITS:
            bound = new_finding("client-bound", limit.evidence, LIMITS[limit.name])
        crowded = cell_findings.other_traffic(cell, setup, view)
        # On a scratch volume, the excess would be the client's own file system at work.
        if not crowded and not plan.target_of(plan.arms[plan.arm_numbers[measurement.arm]]).disposable:
            crowded = cell_findings.other_traffic_on_volume(cell, counted)
        hit_percent = view.values.get("cache_hit_percent")
        found = [
            self._in_memory
            or cell_findings.in_client_cache(cell, setup.clients, self._memory_bytes)
            or cell_findings.in_server_cache(cell, setup, hit_percent)
            or cell_findings.start_in_server_cache(cell, setup, trials, hit_percent),
            bound,
            cell_findings.bursting(gauges),
            crowded,
            cell_findings.shallow_depth(cell, setup, trials),
            slow,
            *metadata_findings(cell, setup.system, self._evidence, measurement.workload, measurement.arm),
            *unsteady,
            view.finding,
        ]
        level = limit.name == "unknown" and scaling.level_with is not None
        return _Explained(
            limit, load, level or limit.name not in _NOT_HELD, [finding for finding in found if finding], setup.storage
        )


def _is_about_target(finding: Finding) -> bool:
    return finding.code in ("target-untouched", "folder-unused", "cache-kept")


def _latency_us(measurement: Measurement) -> float | None:
    figures = (measurement.read, measurement.write, measurement.metadata)
    sides = [(f.iops, f.latency_mean_us) for f in figures if f and f.latency_mean_us]
    return sum(iops * latency for iops, latency in sides) / sum(iops for iops, _ in sides) if sides else None


def _qualify(comparison: Comparison, sides: dict[str, _Explained], margin: float) -> None:
    if len(sides) == 2 and (capped := _capped(comparison, *sides.values(), margin=margin)):
        comparison.findings.append(capped)
    by_code: dict[str, dict[str, Finding]] = {}
    for arm, side in sides.items():
        for finding in side.findings:
            by_code.setdefault(finding.code, {})[arm] = finding
    for known in comparison.findings:
        by_code.pop(known.code, None)
    for by_arm in by_code.values():
        first = next(iter(by_arm.values()))
        if len(by_arm) == 2 and len({finding.message for finding in by_arm.values()}) == 1:
            comparison.findings.append(first)
        else:
            message = " ".join(f"Under '{arm}': {finding.message}" for arm, finding in by_arm.items())
            comparison.findings.append(first.reworded(message))


def _capped(comparison: Comparison, baseline: _Explained, arm: _Explained, *, margin: float) -> Finding | None:
    """Returns a finding if one limit held both arms, and so may hide a difference between them.

    A change beyond the margin was not hidden, whatever limit both sides met. No limit hides a cost in CPU time.
    """
    if comparison.metric == "cpu" or not (baseline.limit and arm.limit):
        return None
    shown = comparison.verdict in ("better", "worse") and abs(comparison.change or 0) > margin
    names = {baseline.limit.name, arm.limit.name}
    if names == {"offered-rate"} and higher_is_better(comparison.metric) and not shown:
        message = "Both arms reached the rate that was offered, so their throughput says nothing of a cost."
        return new_finding("capped", message, "Set metric: latency or p99, or remove the rate.")
    if shown or not (baseline.held and arm.held) or len(names - {"unknown"}) > 1:
        return None
    pairs = ((arm.load.bytes, baseline.load.bytes), (arm.load.iops, baseline.load.iops))
    if not any(0 < max(pair) <= _ONE_LIMIT * min(pair) for pair in pairs):
        return None
    limit, storage = (
        (arm.limit, arm.storage) if baseline.limit.name == "unknown" else (baseline.limit, baseline.storage)
    )
    where = "one limit" if limit.name == "unknown" else f"one limit ({limit.name})"
    message = f"Both arms are at {where}, so a cost may be hidden. {limit.evidence}"
    if storage and storage.reports_server_cpu and limit.name in storage.remedies:
        # The usual remedy is to compare the server's CPU per operation.
        return new_finding("capped", message)
    return new_finding("capped", message, remedy_for(limit.name, storage))


def _summed_up(explained: dict[CellKey, _Explained]) -> list[Finding]:
    """Returns one finding for the whole study for each kind that usually applies to all its cells."""
    summed = []
    for code in _SUMMED_UP:
        found = [(key, finding) for key, one in explained.items() for finding in one.findings if finding.code == code]
        if found:
            (workload, _), first = found[0]
            everywhere = len(found) == len(explained) and len({finding.message for _, finding in found}) == 1
            where = (
                "" if everywhere else f"In {len(found):,} of {len(explained):,} measurements, such as '{workload}': "
            )
            summed.append(first.reworded(where + first.message))
    return summed
