from flipbench.core.formats.trials import TierUse
from flipbench.core.units import GIB
from tests.core.diagnosis.cases import FSX, evidence_of, fsx_facts, result_of


def samples(*rows):
    """Seconds, then GiB on the aggregate's SSD and in its object store. The volume says that all is tiered."""
    return [
        TierUse(at=at, policy="all", ssd_bytes=0, aggregate_ssd_bytes=ssd * GIB, object_store_bytes=stored * GIB)
        for at, ssd, stored in rows
    ]


def test_each_arm_has_its_peak_ssd_growth_and_its_time_to_drain():
    workloads = [{"rw": "write", "bs": "1m", "size": "30g", "files": "fresh"}]
    trial = {"runtime": "none", "settle": "tiered"}
    evidence = evidence_of(lambda *_: 1024, target=FSX, facts=fsx_facts(), workloads=workloads, trial=trial)
    use = {
        "a": samples((0, 5, 0), (200, 20, 15), (260, 12, 23), (320, 5, 30), (360, 5, 30)),
        "b": samples((0, 5, 0), (200, 5, 30), (240, 5, 30)),
    }
    counted = [block for block in evidence.blocks if block.counts]
    for block in counted:
        block.tier_use = use[block.arm]
    # One that was cut short has a peak, but no time to drain.
    next(block for block in counted if block.arm == "a").tier_use = use["a"][:3]
    found = [(t.arm, t.trials, t.peak_ssd_growth_bytes, t.drain_seconds) for t in result_of(evidence).tiering]
    assert found == [("a", 4, 15 * GIB, 120), ("b", 4, 0, 0)]
