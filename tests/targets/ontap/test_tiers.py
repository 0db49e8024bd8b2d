import pytest

from flipbench.core.formats.trials import TierUse
from flipbench.core.units import GIB
from flipbench.targets.ontap.tiers import drained
from tests.ontap_bench import NFS, study_of

pytest_plugins = ["tests.ontap_bench"]


def samples(*gib, policy="all"):
    """Pairs of the volume's SSD footprint and the object store's size, 15 s apart, after one from before the trial."""
    return [
        TierUse(
            at=15 * number,
            policy=policy,
            ssd_bytes=int(ssd * GIB),
            capacity_pool_bytes=int((32 - ssd) * GIB),
            object_store_bytes=int((100 + stored) * GIB),
        )
        for number, (ssd, stored) in enumerate([(0, 0), *gib])
    ]


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        pytest.param([(30, 0)] * 20, False, id="tiering has not begun"),
        pytest.param([(0.3, 11), (0.3, 14), (0.3, 17)], False, id="the footprint is ahead of the store"),
        pytest.param([(0.3, 17)] * 4, False, id="the store pauses half way"),
        pytest.param([(0.3, 32)] * 2, False, id="all has only just arrived"),
        pytest.param([(0.3, 32)] * 3, True, id="all has arrived"),
        pytest.param([(0.3, 2)] * 9, True, id="the last trial's files were freed meanwhile"),
        pytest.param([(0.3, 2), (0.3, 0), (0.3, 2)] * 4, False, id="freeing hides growth"),
    ],
)
def test_tiering_has_drained_only_when_the_object_store_is_still(seen, expected):
    assert drained(samples(*seen), 32 * GIB) is expected


def test_nothing_drains_under_another_policy():
    assert drained(samples((32, 0), policy="none"), 32 * GIB)


def test_no_block_begins_while_the_last_ones_writes_drain_even_if_ontap_goes_quiet(bench):
    ontap, backlog, backlog_at_start = bench.ontap, [0], []
    connect = bench.clients.connect

    def write(mount):
        backlog_at_start.append(backlog[0])
        backlog[0] = 6 * ("cloud_storage" in ontap.exchanges[-1].path)
        ontap.volumes[mount.export[1:]]["space"]["performance_tier_footprint"] = backlog[0] * GIB
        return connect(mount)

    def drain():
        (ontap.go_down if backlog[0] == 4 else ontap.come_back)()
        if backlog[0]:
            backlog[0] -= 1
            ontap.aggregate["space"]["cloud_storage"]["used"] += GIB
            for volume in ontap.volumes.values():
                volume["space"]["performance_tier_footprint"] = 0

    bench.clients.connect, bench.on_wait = write, drain
    before = ontap.configuration()
    context = bench.run(
        study_of(
            NFS | {"scratch": True},
            {"ontap.cloud_write": False},
            {"ontap.cloud_write": True},
            workloads=[{"rw": "write", "bs": "64k", "size": "256k", "files": "fresh", "direct": 0}],
            trial={"runtime": "none", "ramp": "0s", "settle": "tiered"},
        )
    )
    counted = [block for block in context.bundle.evidence().blocks if block.counts]
    assert (context.record.status, context.record.cause) == ("completed", None)
    assert [block.tier_use[-1].object_store_bytes for block in counted] == [6 * GIB, 12 * GIB]
    assert set(backlog_at_start) == {0}
    assert all(block.proved for block in counted)
    assert ontap.configuration() == before
