"""Studies played from figures, through the real schedule, into a real result."""

from dataclasses import dataclass, field

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.diagnosis.load import in_flight
from flipbench.core.diagnosis.minutes import covered_minutes
from flipbench.core.fio.options import block_sizes, read_share
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.inventory import ClientMachine, Fleet, Inventory, TargetFacts
from flipbench.core.formats.server_metrics import SERIES, Series
from flipbench.core.formats.tasks import ClientLoad, ClientReport
from flipbench.core.formats.trials import BlockSummary, TrialSummary, metadata_readings, readings_of
from flipbench.core.measure.cpu import cpu_reading
from flipbench.core.planning.blocks import cell_of, label_trial
from flipbench.core.state.records import Record
from flipbench.core.units import GIB
from flipbench.results.bundle.result import build_result
from tests.planned import planned

START = 1_800_000_000
FSX = {"kind": "fsx-ontap", "volume": "fsvol-0123456789abcdef0", "protocol": "nfs", "admin_secret": "flipbench/ontap"}
SMB = FSX | {"protocol": "smb", "share": "bench", "smb_secret": "flipbench/smb-user"}
# As DescribeInstanceTypes gives them for c7i.large and m6i.large, and for a client that is never in the way.
LARGE = {
    "network_baseline_gbps": 0.781,
    "network_peak_gbps": 12.5,
    "ebs_baseline_mbps": 81.25,
    "ebs_peak_mbps": 1250,
    "ebs_baseline_iops": 3600,
    "ebs_peak_iops": 40_000,
}
HUGE = {"network_baseline_gbps": 25, "network_peak_gbps": 25, "ebs_peak_mbps": 2500, "ebs_peak_iops": 80_000}


def fsx_facts(mbps=128, region="ap-northeast-1", deployment_type="SINGLE_AZ_1", pairs=1):
    resources = {"file_system": "fs-0123456789abcdef0", "deployment_type": deployment_type, "region": region}
    capacities = {"throughput_mbps": mbps, "ha_pairs": pairs, "ssd_iops": 3072, "ssd_gib": 1024}
    return TargetFacts(zone="a", resources=resources, capacities=capacities)


@dataclass
class Ran:
    """What one trial did. `server` is what CloudWatch has for each minute that it covers."""

    iops: float
    latency_us: float | None = None
    server: dict = field(default_factory=dict)
    load: dict = field(default_factory=dict)
    # Fields of the Trial.
    more: dict = field(default_factory=dict)


def evidence_of(ran, facts=None, client=None, connection=None, zone="a", **keys):
    """`ran(workload, arm, block)` gives a trial's IOPS or its Ran."""
    plan = planned(**{"stop": {"rounds": 4}} | keys | {"trial": {"sustain": "0s"} | keys.get("trial", {})})
    clients = [
        [ClientMachine(id="i-1", zone=zone, launched_at=START)] * (spec.size if spec else 1) for spec in plan.rig.fleets
    ]
    inventory = Inventory(
        targets=[facts or TargetFacts() for _ in plan.rig.targets],
        fleets=[Fleet(clients=own, capacities=client or {}) for own in clients],
    )
    report = ClientReport(
        status="finished", machine={"memory_bytes": 8 * GIB}, after=connection or {"filesystem": "xfs"}
    )
    evidence, schedule = Evidence(plan=plan, inventory=inventory), BlockSchedule(tally=Tally.of(plan))
    now, points = START, {}
    while block := schedule.next_block(plan):
        arm, name = plan.arms[block.arm], f"{len(evidence.blocks) + 1:05}"
        summary = BlockSummary(name=name, kind=block.kind, phase=block.phase, round=block.round, arm=arm.name)
        summary.clients = {"i-1": report}
        for workload in (plan.workloads[number] for number in block.workloads):
            number = plan.workload_numbers[workload.name]
            cell, did = cell_of(plan, block, number), ran(workload.name, arm.name, block)
            did = did if isinstance(did, Ran) else Ran(did)
            seconds = cell.runtime_seconds or 30
            now += cell.ramp_seconds + (-(now + cell.ramp_seconds + 6) % 60 if block.on_the_minute else 0)
            summary.trials.append(trial := _trial(workload.name, arm, cell, did, now, seconds))
            label_trial(trial, block, number)
            for series, value in did.server.items():
                points.setdefault((arm.target, series), {}).update(dict.fromkeys(covered_minutes(trial), value))
            now += seconds
        schedule.record(plan, summary)
        evidence.add(summary)
    evidence.server.series = [series_of(name, own, target) for (target, name), own in points.items() if own]
    return evidence


def series_of(name, points, target=0, period_seconds=60):
    label, unit = SERIES[name]
    return Series(target=target, name=name, label=label, unit=unit, points=points, period_seconds=period_seconds)


def result_of(evidence, finished_at=START + 3600):
    times = {"created_at": START, "started_at": START, "finished_at": finished_at}
    return build_result(Record(id="1", name="t", series="t", bundle="b", status="completed", **times), evidence)


def diagnosed(ran, **keys):
    return result_of(evidence_of(ran, **keys))


def only(ran, workload, **keys):
    """The measurement of a study with one arm and one workload, whose trials all did the same."""
    return diagnosed(lambda *_: ran, **{"arms": ["a"], "workloads": [workload]} | keys).measurements[0]


def codes(holder):
    return {finding.code for finding in holder.findings}


def message(holder, code):
    return next(finding.message for finding in holder.findings if finding.code == code)


def _trial(workload, arm, cell, did, now, seconds):
    job, flows = cell.jobs[0], {}
    latency_us = did.latency_us or in_flight(cell) * arm.clients / did.iops * 1e6
    for direction, share in (("read", read_share(job)), ("write", 1 - read_share(job))):
        if ios := round(did.iops * seconds * share):
            flows[direction] = Flow(
                ios=ios,
                bytes=ios * block_sizes(job)[0],
                seconds=seconds,
                latency_total_us=ios * latency_us,
                histogram={round(latency_us * 1000): ios},
            )
    figures = {"flows": flows, "readings": readings_of(flows)}
    if cell.metadata_operation:
        operations = flows["read"].model_copy(update={"bytes": 0})
        figures = {"metadata": operations, "readings": metadata_readings(operations)}
    loads = [ClientLoad(seconds=seconds, **did.load)] * arm.clients
    times = {"started_at": now, "ended_at": now + seconds}
    trial = TrialSummary(name="t", workload=workload, arm=arm.name, loads=loads, **figures, **times, **did.more)
    if reading := cpu_reading(trial):
        trial.readings["cpu"] = reading
    return trial
