"""FSx for OpenZFS: its guards, limits and prices, and its two settings."""

import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.prices import Prices
from flipbench.core.planning.build import make_plan
from flipbench.core.plugins.flip import flip
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.pricing.tariff import Tariff
from flipbench.targets.openzfs.storage import PRICE_ITEMS
from tests.core.diagnosis.cases import HUGE, Ran, codes, fsx_facts, only
from tests.doubles.fsx import VOLUME
from tests.doubles.openzfs import OPENZFS, ZFS_FILE_SYSTEM, add_openzfs
from tests.ontap_bench import CLIENT, named, study_of

pytest_plugins = ["tests.ontap_bench"]
RECORD_SIZE, COMPRESSION = named("openzfs.record_size"), named("openzfs.compression")
CALM = dict.fromkeys(
    ("cpu_percent", "network_percent", "disk_throughput_percent", "disk_iops_percent", "ssd_iops_percent"), 20
)


@pytest.fixture
def zfs(bench):
    return add_openzfs(bench.aws, bench.now, "subnet-0123456789abcdef0", bench.fsx)


def test_all_is_found_from_the_volume_id_and_priced(bench, zfs):
    access = bench.opened(OPENZFS)
    target, facts = access.target, access.facts
    mount = target.mount(facts, CLIENT)
    assert (facts.leases, facts.zone) == ([f"fsx:{ZFS_FILE_SYSTEM}"], "us-east-1b")
    assert (mount.server, mount.export) == (zfs.file_system["DNSName"], "/fsx/bench")
    model = target.storage_model(target.look_up(bench.world.aws), StorageUse())
    monthly_usd = model.monthly_usd(1, Tariff(None, target.price_items()))
    assert monthly_usd == pytest.approx(1024 * 0.09 + 256 * 0.26 + 1000 * 0.006)


@pytest.mark.parametrize(
    ("system", "volume", "message"),
    [
        ({"Tags": [{"Key": "team", "Value": "a"}]}, {}, "aws fsx tag-resource --resource-arn arn:"),
        ({"Lifecycle": "UPDATING"}, {}, "is updating"),
        ({"StorageType": "INTELLIGENT_TIERING"}, {}, "use kind: directory"),
        ({}, {"ReadOnly": True}, "is read-only"),
        ({}, {"NfsExports": [{"ClientConfigurations": [{"Clients": "*", "Options": ["ro"]}]}]}, "the option rw"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_the_fix(bench, zfs, system, volume, message):
    zfs.file_system |= system
    zfs.configuration.update(volume)
    with pytest.raises(FlipbenchError, match=message):
        bench.discovered(OPENZFS)


@pytest.mark.parametrize(
    ("deployment_type", "region", "listed", "marked"),
    [
        ("SINGLE_AZ_1", "us-east-1", False, False),
        ("SINGLE_AZ_1", "ap-northeast-1", False, True),
        ("MULTI_AZ_1", "us-east-1", False, True),
        ("MULTI_AZ_1", "us-east-1", True, False),
    ],
)
def test_a_built_in_price_that_nothing_confirms_is_said_to_be_so(deployment_type, region, listed, marked):
    item = f"openzfs/{deployment_type}/mbps"
    prices = Prices(region=region, usd={item: 1}, listed=[item]) if listed else Prices(region=region)
    tariff = Tariff(prices, PRICE_ITEMS)
    assert tariff[item] > 0
    assert (f"{item} are unconfirmed" in tariff.source()) == marked


def test_an_ontap_volume_is_not_taken_for_one_of_openzfs(bench, zfs):
    with pytest.raises(FlipbenchError, match="no FSx for OpenZFS volume"):
        bench.discovered(OPENZFS | {"volume": VOLUME})


def test_each_value_gets_files_written_under_it_and_all_is_put_back(bench, zfs):
    before, written_under = dict(zfs.configuration), {}

    def connect(mount):
        for path in bench.folder_of("zfs").rglob("set*"):
            written_under.setdefault(path.name.partition("-")[0], last[0])
        last[0] = (zfs.configuration["RecordSizeKiB"], zfs.configuration["DataCompressionType"])
        return bench.folder_of("zfs")

    last, bench.clients.connect = [None], connect
    context = bench.run(study_of(OPENZFS, {}, {RECORD_SIZE.name: "16K", COMPRESSION.name: "ZSTD"}))
    assert (context.record.status, context.record.cause) == ("completed", None)
    assert all(block.proved for block in context.bundle.evidence().blocks)
    assert written_under == {"set0": (128, "NONE"), "set1": (16, "ZSTD")}
    assert zfs.configuration == before


def test_a_volume_that_is_not_tagged_is_measured_but_never_changed(bench, zfs):
    zfs.volume_tags, bench.clients.connect = {}, lambda mount: bench.folder_of("zfs")
    assert bench.run(study_of(OPENZFS, {})).record.status == "completed"
    bench.clients.launched = False
    assert "not tagged flipbench=allowed" in bench.run(study_of(OPENZFS, {COMPRESSION.name: "lz4"})).record.cause
    assert (zfs.actions, bench.clients.launched) == ([], False)


def test_restoring_waits_for_a_change_that_does_not_show_yet(bench, zfs):
    access = bench.opened(OPENZFS)
    flip(access, COMPRESSION, "lz4", lambda: None)
    hidden, zfs.actions = zfs.actions, []
    assert flip(access, COMPRESSION, "none", lambda: None) > 0
    zfs.actions = hidden
    bench.flip(access, {COMPRESSION.name: "none"})
    assert ([action["Status"] for action in zfs.actions], COMPRESSION.read(access)) == (["COMPLETED"] * 2, "none")
    assert COMPRESSION.manual_fix(access, "none").endswith("""'{"DataCompressionType": "NONE"}'""")


def test_an_update_that_fails_ends_with_its_reason_and_is_not_repeated(bench, zfs):
    zfs.update_failure = "The file system is full."
    with pytest.raises(FlipbenchError, match="The file system is full"):
        bench.flip(bench.opened(OPENZFS), {RECORD_SIZE.name: 4096})
    assert len(zfs.actions) == 1


def test_someone_elses_update_during_a_block_spoils_its_proof(bench, zfs):
    access, evidence = bench.opened(OPENZFS), bench.evidence()
    assert RECORD_SIZE.prove(access, 131072, evidence).proved
    bench.wait(1)
    RECORD_SIZE.apply(bench.opened(OPENZFS), 4096)
    assert not RECORD_SIZE.prove(access, 131072, evidence).proved


@pytest.mark.parametrize(
    ("target", "settings", "keys", "message"),
    [
        (OPENZFS, {RECORD_SIZE.name: 128}, {}, "such as 128k"),
        (OPENZFS, {COMPRESSION.name: "gzip"}, {}, "none, lz4, zstd"),
        ({"kind": "efs"}, {COMPRESSION.name: "lz4"}, {}, "kind fsx-openzfs"),
        (OPENZFS, {}, {"clients": {"os": "windows"}}, "needs Linux clients"),
    ],
)
def test_plan_refuses_what_cannot_work(target, settings, keys, message):
    with pytest.raises(BadInput, match=message):
        make_plan(study_of(target, settings, **keys))


@pytest.mark.parametrize(
    ("deployment_type", "server", "limit", "bursts"),
    [
        ("SINGLE_AZ_1", CALM, "latency-bound", False),
        ("SINGLE_AZ_1", CALM | {"ssd_iops_percent": 99}, "ssd-iops", False),
        ("SINGLE_AZ_1", CALM | {"disk_throughput_percent": 398}, "server-disk-throughput", True),
        ("SINGLE_AZ_2", CALM | {"disk_throughput_percent": 975}, "server-disk-throughput", True),
        ("SINGLE_AZ_9", CALM | {"disk_throughput_percent": 100}, "server-disk-throughput", False),
        ("SINGLE_AZ_9", CALM | {"disk_throughput_percent": 398}, "unknown", False),
        ("SINGLE_AZ_1", {"cpu_percent": 20}, "unknown", False),
    ],
)
def test_its_limit_is_named_from_what_cloudwatch_reports(deployment_type, server, limit, bursts):
    facts = fsx_facts(256 if deployment_type.endswith("1") else 320, deployment_type=deployment_type)
    keys = {"target": OPENZFS, "facts": facts, "client": HUGE}
    found = only(Ran(3000, server=server | {"read_iops": 3000}), {"rw": "randread", "iodepth": 8}, **keys)
    assert (found.limit.name, "bursting" in codes(found)) == (limit, bursts)


@pytest.mark.parametrize(("connections", "said"), [(3, "3 connections"), (None, "does not show")])
def test_a_setting_is_not_changed_while_others_may_be_connected(bench, zfs, connections, said):
    zfs.show_connections(connections)
    bench.clients.connect = lambda mount: bench.folder_of("zfs")
    cause = bench.run(study_of(OPENZFS, {COMPRESSION.name: "lz4"})).record.cause
    assert (said in cause, "disturb_others" in cause, zfs.actions, bench.clients.launched) == (True, True, [], False)
    assert bench.run(study_of(OPENZFS | {"disturb_others": True}, {COMPRESSION.name: "lz4"})).record.cause is None


def test_the_studys_own_connections_are_no_strangers_but_one_more_is(bench, zfs):
    access = bench.opened(OPENZFS)
    COMPRESSION.prove(access, "none", bench.evidence(**{"nfs.nconnect": 8}))
    zfs.show_connections(8)
    COMPRESSION.guard(access, "lz4")
    zfs.show_connections(9)
    with pytest.raises(FlipbenchError, match="9 connections"):
        COMPRESSION.guard(access, "lz4")


def test_a_study_waits_until_cloudwatch_has_forgotten_the_clients_of_the_one_before(bench, zfs):
    bench.clients.connect = lambda mount: bench.folder_of("zfs")
    bench.run(study_of(OPENZFS, {}))
    zfs.show_connections(1)
    bench.on_wait = lambda: zfs.show_connections(0)
    assert bench.run(study_of(OPENZFS, {COMPRESSION.name: "lz4"})).record.cause is None


@pytest.mark.parametrize(
    ("deployment_type", "region", "mbps", "cache_gb"),
    [
        ("SINGLE_AZ_2", "us-east-1", 160, 48),
        ("SINGLE_AZ_HA_2", "us-east-1", 10_240, 3072),
        ("SINGLE_AZ_1", "us-east-1", 64, 2),
        ("SINGLE_AZ_1", "af-south-1", 64, 8),
        ("MULTI_AZ_1", "ap-northeast-1", 320, 16),
        ("MULTI_AZ_1", "sa-east-1", 320, 8),
    ],
)
def test_the_cache_is_the_one_that_aws_publishes(bench, zfs, deployment_type, region, mbps, cache_gb):
    zfs.file_system["OpenZFSConfiguration"] |= {"DeploymentType": deployment_type, "ThroughputCapacity": mbps}
    access = bench.discovered(OPENZFS)
    access.facts.resources["region"] = region
    assert access.target.storage_model(access.facts, StorageUse()).cache == (cache_gb * 1e9, True)
