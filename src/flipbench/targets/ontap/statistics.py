"""A volume's running totals, from ONTAP's REST API."""

from datetime import datetime

from flipbench.core.formats.counters import CounterSample, OperationTotals
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import connect, facts_of

# In the order of OperationTotals' fields.
_TOTALS = ("iops_raw", "throughput_raw", "latency_raw")


def read_counters(access: TargetContext) -> CounterSample | None:
    """Asks ONTAP for the volume's totals. Raises as any request does."""
    api, fields = connect(access), [f"statistics.{name}" for name in ("timestamp", "status", *_TOTALS)]
    asked_at = access.world.now()
    volume = api.get(f"/storage/volumes/{facts_of(access).volume_uuid}", *fields)
    return sample_of(volume, (asked_at + access.world.now()) / 2)


def sample_of(volume: OntapRecord, at: float) -> CounterSample | None:
    """Returns the totals in a volume's record, or None if any is missing or ONTAP does not vouch for them."""
    if volume.text("statistics.status") != "ok" or not volume.text("statistics.timestamp"):
        return None
    sides = []
    for side in ("read", "write", "other"):
        figures = [found for name in _TOTALS if (found := volume.number(f"statistics.{name}.{side}")) is not None]
        if len(figures) < len(_TOTALS):
            return None
        sides.append(OperationTotals(*figures))
    return CounterSample(at, datetime.fromisoformat(volume.text("statistics.timestamp")).timestamp(), *sides)
