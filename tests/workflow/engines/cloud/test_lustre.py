"""Studies on FSx for Lustre, new and existing."""

import pytest

from tests.doubles.fsx_gauges import FsxGauges
from tests.doubles.lustre import EXISTING
from tests.workflow.engines.cloud.protocol_agent import ProtocolAgent
from tests.workflow.engines.cloud.studies import SHORT, SMALL_READS

pytestmark = pytest.mark.slow
STUDY = {"name": "lustre", "target": {"kind": "fsx-lustre"}, "arms": ["a"]} | SHORT | SMALL_READS
ON_EXISTING = STUDY | {"target": {"kind": "fsx-lustre", "file_system": EXISTING}}
COMPRESSION = STUDY | {"arms": [{"settings": {"lustre.compression": ["none", "lz4"]}}]}


@pytest.fixture
def agent():
    return ProtocolAgent


@pytest.fixture(autouse=True)
def nothing_is_left(cloud):
    yield
    assert cloud.leftovers() == {}


def test_tiers_are_made_together_without_backups_and_priced_and_clients_get_a_kernel_with_lustre(cloud):
    counts = []
    cloud.on_wait = lambda _: counts.append((len(cloud.lustre.created), len(cloud.ec2.instances())))
    result = cloud.run(STUDY | {"arms": [{"target": {"tier": [125, 500]}}]})

    assert (result.status, counts[0]) == ("completed", (2, 0))
    for request in cloud.lustre.requests:
        assert request["FileSystemTypeVersion"] == "2.15"
        assert request["LustreConfiguration"]["AutomaticBackupRetentionDays"] == 0
    assert [m.monthly_usd for m in result.measurements] == [174, 408]
    assert len([line for line in result.cost.lines if "Lustre" in line.item and line.usd > 0]) == 2
    asked = [call.parameters["Name"] for call in cloud.aws.calls if call.operation == "GetParameter"]
    assert asked == ["/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-6.12-x86_64"]


def test_compression_is_flipped_and_proved_by_the_client(cloud):
    result = cloud.run(COMPRESSION | {"stop": {"rounds": 2}})

    proofs = [proof for block in cloud.bundle(result.id).blocks() for proof in block.proofs]
    assert (result.status, {(p.wanted, p.proved) for p in proofs}) == ("completed", {("none", True), ("lz4", True)})
    assert "the client" in proofs[-1].evidence


def test_a_slow_flip_is_polled_so_seldom_that_a_long_study_fits_an_executions_history(cloud):
    cloud.lustre.update_seconds = 300
    result = cloud.run(STUDY | {"settings": {"lustre.compression": "lz4"}})
    assert result.status == "completed"
    assert 5 < cloud.steps.count("apply") <= 12


def test_compression_that_fsx_reports_and_the_client_does_not_see_ends_the_study(cloud):
    cloud.lustre.compresses = False
    result = cloud.run(COMPRESSION)

    assert (result.status, "did not hold" in result.cause, "test file" in result.cause) == ("failed", True, True)


def test_a_creation_that_fails_is_deleted(cloud):
    cloud.lustre.failure = "No capacity in this zone."
    result = cloud.run(STUDY)
    assert (result.status, "No capacity" in result.cause, cloud.ec2.launches) == ("failed", True, {})


def test_an_existing_one_is_measured_from_its_zone_and_left_as_it_was(cloud):
    before = str(cloud.lustre.add_existing(cloud.subnets[1]))
    link = {"FileSystemId": EXISTING, "FileSystemPath": "/data", "DataRepositoryPath": "s3://theirs"}
    cloud.lustre.associations = [link | {"S3": {"AutoExportPolicy": {"Events": ["NEW"]}}}]
    result = cloud.run(ON_EXISTING | {"settings": {"lustre.stripe_count": 4}})

    assert (result.status, result.measurements[0].monthly_usd) == ("completed", 1008)
    assert (str(cloud.lustre.file_systems[EXISTING]), cloud.lustre.requests) == (before, [])
    launches = [call.parameters for call in cloud.aws.calls if call.operation == "RunInstances"]
    assert [launch["SubnetId"] for launch in launches] == [cloud.subnets[1]]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("untagged", "aws fsx tag-resource"),
        ("exported", "exports all that is written to it to s3://theirs"),
        ("tiering", "Intelligent-Tiering"),
        ("full", "Too little space"),
        ("stripes", "which makes 4"),
    ],
)
def test_an_existing_one_is_refused_before_any_client_starts(cloud, fault, message):
    system = cloud.lustre.add_existing(cloud.subnets[0], **({"tags": ()} if fault == "untagged" else {}))
    if fault == "exported":
        link = {"FileSystemId": EXISTING, "FileSystemPath": "/", "DataRepositoryPath": "s3://theirs"}
        cloud.lustre.associations = [link, link | {"S3": {"AutoExportPolicy": {"Events": ["NEW"]}}}]
    if fault == "tiering":
        system["StorageType"] = "INTELLIGENT_TIERING"
    if fault == "full":
        cloud.aws.add(FsxGauges()).set("FreeDataStorageCapacity", 100 * 2**30, FileSystemId=EXISTING)
    result = cloud.run(ON_EXISTING | {"settings": {"lustre.stripe_count": 5 if fault == "stripes" else 1}})

    assert (result.status, cloud.ec2.launches) == ("failed", {})
    assert message in result.cause
