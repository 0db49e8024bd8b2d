"""What an arm ran on: the facts that a report lists, and that history marks a change in."""

from bisect import bisect_left

from flipbench.core import units
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.tasks import ClientReport
from flipbench.core.planning.plan import Arm, Plan

# What a client reports of itself or of its connection, and the name that the result has for it.
_NAMES = {
    "host": "host",
    "os": "os",
    "cpus": "cpus",
    "fio_version": "fio version",
    "mountpoint_version": "Mountpoint version",
    "filesystem": "filesystem",
    "dialect": "dialect",
    "authentication": "authentication",
    "cipher": "cipher",
    "mount_options": "mount options",
    "device": "device",
    "disk.scheduler": "scheduler",
    "iscsi_queue_depth": "iSCSI queue depth",
    "rss": "RSS",
}
# These differ between any two clients that a study launches.
_OF_ONE_CLIENT = ("host", "device", "mount options")


def environment_of(plan: Plan, arm: Arm, evidence: Evidence) -> dict[str, str]:
    """Returns the facts of an arm's target and of its first client. One that could not be learned is left out."""
    inventory = evidence.inventory
    environment = dict(inventory.targets[arm.target].environment) if inventory.targets else {}
    if spec := plan.rig.fleets[arm.fleet]:
        environment["instance type"] = "existing nodes" if spec.nodes else spec.instance_type
    if inventory.fleets and (image := inventory.fleets[arm.fleet].image):
        environment["image"] = image
    reports = (report for block in evidence.blocks if block.arm == arm.name for report in block.clients.values())
    if report := next((report for report in reports if report.after), None):
        environment |= _reported(report)
    if paths := _paths_used(arm, evidence):
        environment["paths that carried I/O"] = "; ".join(paths)
    return environment


def changes_on_resuming(plan: Plan, evidence: Evidence) -> list[Finding]:
    """Returns a finding if a study and those that it resumes counted trials on different machines or mounts."""
    last_blocks = [resumption.last_block for resumption in plan.resumptions]
    # By arm, and by the number of the study, the facts of its first counted block.
    facts: dict[tuple[str, int], dict[str, str]] = {}
    for block in evidence.blocks:
        key = (block.arm, bisect_left(last_blocks, int(block.name)))
        report = next((report for report in block.clients.values() if report.after), None)
        if block.counts and report and key not in facts:
            facts[key] = _reported(report)
    first_facts: dict[str, dict[str, str]] = {}
    changes: dict[str, str] = {}
    for (arm, _), later in facts.items():
        earlier = first_facts.setdefault(arm, later)
        for name, value in later.items():
            expected = plan.rig.remote and name in _OF_ONE_CLIENT
            if earlier.get(name, value) != value and not expected:
                changes.setdefault(name, f"{name}: {earlier[name]} → {value}")
    if not changes:
        return []
    message = (
        f"The study was resumed elsewhere or after a change ({'; '.join(changes.values())}). Its figures mix both."
    )
    return [new_finding("environment", message, "If that can change the answer, run the study again in one place.")]


def _paths_used(arm: Arm, evidence: Evidence) -> list[str]:
    """Returns each way in which iSCSI or NVMe paths were used in the arm's counted blocks, by any client."""
    blocks = [block for block in evidence.blocks if block.arm == arm.name and block.counts]
    reports = [report for block in blocks for report in block.clients.values()]
    return sorted({str(report.after["paths_used"]) for report in reports if "paths_used" in report.after})


def _reported(report: ClientReport) -> dict[str, str]:
    seen = report.machine | report.after
    facts = {name: str(seen[key]) for key, name in _NAMES.items() if seen.get(key) is not None}
    if isinstance(read_ahead_bytes := seen.get("read_ahead_bytes"), int):
        facts["read-ahead"] = units.format_bytes(read_ahead_bytes)
    return facts
