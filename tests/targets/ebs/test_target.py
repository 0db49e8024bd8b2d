import itertools

import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.planning.build import make_plan
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.study.model import Study
from tests.doubles.account import STUDY
from tests.doubles.aws import Refusal

EBS = {"kind": "ebs"}


def plan(target, **keys):
    return make_plan(
        Study.parse({"name": "x", "target": EBS | target, "workloads": {"rw": "read", "size": "1m"}} | keys)
    )


def attachments(account):
    return [one for volume in account.ebs.volumes.values() for one in volume["Attachments"]]


@pytest.mark.parametrize(
    ("target", "clients", "place", "why"),
    [
        ({"size": 100}, {}, "target.size", "whole number of GiB, not 100 B"),
        ({"size": 0}, {}, "target.size", "whole number of GiB"),
        ({"size": "65t"}, {}, "target.size", "1 to 65,536 GiB"),
        ({"type": "st1"}, {}, "target.size", "125 to 16,384 GiB"),
        ({"type": "gp4"}, {}, "target.type", "Use one of: gp3"),
        ({"iops": 2999}, {}, "target.iops", "3,000 to 80,000"),
        ({"size": "10g", "iops": 5001}, {}, "target.iops", "raise size to 11g"),
        ({"throughput": 751}, {}, "target.throughput", "raise iops to 3004"),
        ({"type": "gp2", "iops": 3000}, {}, "target.iops", "follows from the volume's size"),
        ({"type": "io2"}, {}, "target.iops", "no default"),
        ({"type": "io1", "iops": 5001}, {}, "target.iops", "50 IOPS per GiB"),
        ({"type": "io2", "iops": 1000, "throughput": 200}, {}, "target.throughput", "follows from the volume's IOPS"),
        ({"raid": 5, "volumes": 2}, {}, "target.raid", "Set volumes: 3"),
        ({"raid": 1}, {}, "target.raid", "Set volumes: 2"),
        ({"raid": 7}, {}, "target.raid", "0, 1, 5, 6, 10"),
        ({"filesystem": "xfs"}, {"os": "windows"}, "target.filesystem", "Windows clients cannot format xfs"),
        ({"filesystem": "NTFS"}, {}, "target.filesystem", "Linux clients cannot format ntfs"),
        ({"volumes": 2}, {"os": "windows"}, "target.volumes", "mdadm"),
        ({}, {"nodes": ["mi-0123456789abcdef0"]}, "clients.nodes", "only to EC2 instances"),
    ],
)
def test_plan_refuses_what_cannot_work_and_says_why(target, clients, place, why):
    with pytest.raises(BadInput) as raised:
        plan(target, clients=clients)
    (problem,) = raised.value.problems
    assert problem.place == place
    assert why in problem.message


def test_plan_accepts_exactly_the_volumes_that_ec2_would_create(account):
    verdicts = set()
    for kind, size, iops, throughput in itertools.product(
        ["gp3", "gp2", "io1", "io2", "st1", "sc1"],
        [1, 4, 6, 7, 125, 16384, 16385],
        [None, 100, 3000, 3001, 64001, 80001],
        [None, 124, 750, 751, 2000],
    ):
        request = {"VolumeType": kind, "Size": size, "Iops": iops, "Throughput": throughput}
        try:
            created = account.ebs.CreateVolume({key: value for key, value in request.items() if value})
        except Refusal:
            created = None
        target = parse_target(EBS | {"type": kind, "size": f"{size}g", "iops": iops, "throughput": throughput})
        try:
            target.check(None)
        except BadInput:
            assert not created, request
        else:
            assert created, request
        verdicts.add(bool(created))
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("target", "figures"),
    [
        ({}, {"iops": 3000, "throughput_mibps": 125}),
        ({"type": "gp2"}, {"iops": 300, "throughput_mibps": 75, "burst_iops": 3000, "burst_throughput_mibps": 128}),
        ({"type": "gp2", "size": "8t"}, {"iops": 16000, "throughput_mibps": 250}),
        ({"type": "io1", "size": "2t", "iops": 64000}, {"iops": 64000, "throughput_mibps": 1000}),
        ({"type": "io2", "iops": 64000}, {"iops": 64000, "throughput_mibps": 4000}),
        ({"type": "st1", "size": "1t"}, {"iops": 500, "throughput_mibps": 40, "burst_throughput_mibps": 250}),
    ],
)
def test_capacities_are_what_one_volume_sustains_and_bursts_to(target, figures):
    capacities = parse_target(EBS | target).capacities
    assert {key: value for key, value in capacities.items() if key not in ("size_gib", "volumes")} == figures


@pytest.mark.parametrize(("raid", "usable_gib"), [(0, 40), (1, 10), (5, 30), (6, 20), (10, 20)])
def test_plan_refuses_files_that_the_raid_has_no_room_for(raid, usable_gib):
    target = {"size": "10g", "volumes": 4, "raid": raid}
    assert plan(target, workloads={"rw": "read", "size": f"{usable_gib - 5}g"})
    with pytest.raises(BadInput, match=f"target.size.*{usable_gib} GiB"):
        plan(target, workloads={"rw": "read", "size": f"{usable_gib + 1}g"})


def test_the_number_of_volumes_can_be_swept_from_one():
    targets = plan({"raid": "RAID0", "size": "1t"}, arms={"target": {"volumes": [1, 4]}}).rig.targets
    assert [target.describe() for target in targets] == ["EBS gp3, 1 TiB", "EBS gp3, 4 × 1 TiB, RAID 0"]


def test_each_client_gets_its_own_encrypted_volumes_in_its_zone(account):
    clients = [*account.clients(zone="b"), *account.clients(zone="c")]
    access = account.access(EBS | {"iops": 4000, "throughput": 250, "volumes": 2, "filesystem": "xfs"}, clients)
    account.finish("attach", access)

    assert len(account.ebs.volumes) == 4
    for client, zone in zip(clients, "bc", strict=True):
        mount = access.target.mount(access.facts, client)
        assert (mount.filesystem, mount.raid, len(set(mount.volume_ids))) == ("xfs", 0, 2)
        for volume in map(account.ebs.volumes.get, mount.volume_ids):
            wanted = {"AvailabilityZone": f"us-east-1{zone}", "Encrypted": True, "Iops": 4000, "Throughput": 250}
            assert wanted.items() <= volume.items()
            assert {"Key": "flipbench:study", "Value": STUDY} in volume["Tags"]
            (attachment,) = volume["Attachments"]
            wanted = {"InstanceId": client.id, "State": "attached", "DeleteOnTermination": True}
            assert wanted.items() <= attachment.items()


def test_a_step_that_loses_its_record_every_time_creates_nothing_twice(account):
    clients = account.clients(2)
    for _ in range(10):
        access = account.access(EBS | {"volumes": 2}, clients)
        wait_seconds = access.target.attach(access)
    assert (wait_seconds, len(account.ebs.volumes)) == (0, 4)
    assert sorted(name for names in access.facts.volumes.values() for name in names) == sorted(account.ebs.volumes)


def test_two_targets_on_one_client_take_different_device_names(account):
    clients = account.clients()
    account.finish("attach", account.access(EBS | {"volumes": 14}, clients))
    account.ebs.most_attachments = 64
    account.finish("attach", *(account.access(EBS | {"volumes": 8}, clients, number) for number in (1, 2)))
    assert len({one["Device"] for one in attachments(account)}) == 30


def test_a_replacement_client_gets_new_volumes_and_the_others_keep_theirs(account):
    kept, lost = account.clients(2)
    access = account.access(EBS, [kept, lost])
    account.finish("attach", access)
    before = dict(access.facts.volumes)
    account.ec2.terminate_instances(InstanceIds=[lost.id])
    access.clients = [kept, *account.clients()]
    account.finish("attach", access)

    assert before.items() < access.facts.volumes.items()
    assert sorted(one["InstanceId"] for one in attachments(account)) == sorted(c.id for c in access.clients)
    assert before[lost.id][0] not in account.ebs.volumes


def test_a_large_fleet_is_served_a_part_at_a_time(account):
    access = account.access(EBS | {"volumes": 10}, account.clients(6))
    access.target.attach(access)
    assert len(account.calls("CreateVolume")) == 40
    account.finish("attach", access)
    assert [one["State"] for one in attachments(account)] == ["attached"] * 60


@pytest.mark.parametrize("steps", range(1, 8))
def test_volumes_are_deleted_wherever_attaching_was_cut_short(account, steps):
    clients = account.clients(launched=steps % 2)
    access = account.access(EBS | {"volumes": 2}, clients)
    saved = access.facts.model_copy(deep=True)
    access.save = lambda: saved.resources.update(access.facts.resources)
    for _ in range(steps):
        access.target.attach(access)
    access.facts, access.clients = saved, []
    account.finish("destroy", access)
    assert account.ebs.volumes == {}


@pytest.mark.parametrize(
    ("operation", "code"),
    [
        ("AttachVolume", "InvalidVolume.NotFound"),
        ("ModifyInstanceAttribute", "InvalidInstanceAttributeValue"),
        ("DetachVolume", "InvalidAttachment.NotFound"),
    ],
)
def test_a_call_that_lags_behind_the_listing_is_made_again(account, operation, code):
    access, refusals = account.access(EBS, account.clients()), [Refusal(code)]

    def lag(call):
        if call.operation == operation and refusals:
            raise refusals.pop()

    account.aws.watchers.append(lag)
    account.finish("attach", access)
    assert [one["DeleteOnTermination"] for one in attachments(account)] == [True]
    account.finish("destroy", access)
    assert (account.ebs.volumes, refusals) == ({}, [])


def test_only_this_targets_volumes_are_deleted(account):
    clients = account.clients()
    others = [account.access(EBS, clients, number=1), account.access(EBS, clients, study="another")]
    account.finish("attach", account.access(EBS, clients), *others)
    account.finish("destroy", account.access(EBS))
    assert set(account.ebs.volumes) == {other.facts.volumes[clients[0].id][0] for other in others}


def test_an_existing_node_is_not_modified_and_gives_up_a_volume_that_it_holds(account):
    access = account.access(EBS, account.clients(launched=False))
    account.finish("attach", access)
    account.ebs.held.update(account.ebs.volumes)
    account.finish("destroy", access)
    assert account.ebs.volumes == {}
    assert [call["Force"] for call in account.calls("DetachVolume")] == [False, True]
    assert account.calls("ModifyInstanceAttribute") == []


def test_one_volume_that_cannot_be_deleted_does_not_keep_the_others(account):
    access = account.access(EBS | {"volumes": 3}, account.clients())
    account.finish("attach", access)
    first = next(iter(account.ebs.volumes))

    def refuse(call):
        if call.parameters.get("VolumeId") == first:
            raise Refusal("UnauthorizedOperation")

    account.aws.watchers.append(refuse)
    for _ in range(5):
        with pytest.raises(Exception, match="UnauthorizedOperation"):
            access.target.destroy(access)
    assert list(account.ebs.volumes) == [first]


def test_an_instance_that_takes_no_more_volumes_ends_the_study_with_the_fix(account):
    account.ebs.most_attachments = 2
    with pytest.raises(FlipbenchError, match=r"AttachmentLimitExceeded.*fewer volumes"):
        account.finish("attach", account.access(EBS | {"volumes": 3}, account.clients()))


def test_a_volume_that_never_attaches_is_not_awaited_for_ever(account):
    account.ebs.stuck = True
    access = account.access(EBS, account.clients())
    for _ in range(5):
        access.target.attach(access)
    account.now += 1000
    with pytest.raises(FlipbenchError, match="never became attached"):
        access.target.attach(access)
