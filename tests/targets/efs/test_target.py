import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.planning.build import make_plan
from flipbench.core.study.model import Study
from tests.doubles.account import STUDY

EFS = {"kind": "efs"}
SOME = "fs-0123456789abcdef0"
HYBRID = "mi-0123456789abcdef0"


def set_up(account, *arguments, **keywords):
    access = account.access(*arguments, **keywords)
    account.finish("open", access)
    account.finish("attach", access)
    return access


def subnet_reached(account, access, client):
    address = access.target.mount(access.facts, client).server
    (subnet,) = (one["SubnetId"] for one in account.efs.mount_targets.values() if one["IpAddress"] == address)
    return subnet


@pytest.mark.parametrize(
    ("target", "keys", "place", "why"),
    [
        ({}, {"clients": {"os": "windows"}}, "clients.os", "Windows has no client"),
        ({}, {"settings": {"nfs.nconnect": 4}}, "settings.nfs.nconnect", "EFS"),
        ({}, {"clients": {"nodes": [HYBRID]}}, "clients.nodes", "hybrid node"),
        ({"file_system": "my-files"}, {}, "target.file_system", "wrong form"),
        ({"file_system": SOME, "throughput_mode": "elastic"}, {}, "target.throughput_mode", "24 hours"),
        ({"file_system": SOME, "provisioned_mibps": 10}, {}, "target.provisioned_mibps", "24 hours"),
        ({"throughput_mode": "provisioned"}, {}, "target.provisioned_mibps", "no default"),
        ({"throughput_mode": "elastic", "provisioned_mibps": 10}, {}, "target.provisioned_mibps", "its own throughput"),
        ({"provisioned_mibps": 5000}, {}, "target.provisioned_mibps", "1 to 3,414"),
    ],
)
def test_plan_refuses_what_cannot_work_and_says_why(target, keys, place, why):
    with pytest.raises(BadInput) as raised:
        make_plan(Study.parse({"name": "x", "target": EFS | target, "workloads": {"rw": "read", "size": "1m"}} | keys))
    (problem,) = raised.value.problems
    assert problem.place == place
    assert why in problem.message


@pytest.mark.parametrize(
    ("target", "mode"),
    [({}, "elastic"), ({"throughput_mode": "Bursting"}, "bursting"), ({"provisioned_mibps": 64}, "provisioned")],
)
def test_a_new_file_system_is_encrypted_and_tagged_in_the_mode_asked_for(account, target, mode):
    facts = set_up(account, EFS | target, account.clients()).facts
    ((name, made),) = account.efs.file_systems.items()
    assert (made["ThroughputMode"], made["Encrypted"]) == (mode, True)
    assert {"Key": "flipbench:study", "Value": STUDY} in made["Tags"]
    assert (facts.resources["file_system"], facts.resources["throughput_mode"]) == (name, mode)
    assert facts.capacities.get("provisioned_mibps") == made.get("ProvisionedThroughputInMibps")
    assert (facts.leases, facts.security_groups) == ([], [account.group])


def test_each_client_reaches_a_mount_target_in_its_own_zone_behind_the_stacks_group(account):
    clients = [*account.clients(2, zone="b"), *account.clients(zone="c")]
    access = set_up(account, EFS, clients)
    assert [subnet_reached(account, access, client) for client in clients] == [account.subnets[z] for z in "bbc"]
    assert list(account.efs.security_groups.values()) == [[account.group]] * 2


def test_only_tls_mounts_through_the_efs_helper_and_all_else_is_alike(account):
    clients = account.clients()
    target = EFS | {"file_system": account.efs.existing([account.subnets["b"]])}
    plain, secure = (set_up(account, target | {"tls": tls}, clients) for tls in (False, True))
    plain, secure = (access.target.mount(access.facts, clients[0]) for access in (plain, secure))
    assert (plain.efs, plain.tls, plain.options["vers"]) == (None, False, "4.1")
    assert plain.read_ahead_bytes == 15 * plain.options["rsize"]
    assert secure == plain.model_copy(update={"efs": target["file_system"], "tls": True})


def test_steps_that_lose_their_record_create_nothing_twice_and_targets_do_not_share(account):
    clients = account.clients()
    for number in (0, 0, 1):
        set_up(account, EFS, clients, number)
    assert (len(account.efs.file_systems), len(account.efs.mount_targets)) == (2, 2)


@pytest.mark.parametrize("steps", range(7))
def test_a_new_file_system_is_deleted_wherever_set_up_was_cut_short_recorded_or_not(account, steps):
    other = set_up(account, EFS, account.clients(), study="another").facts.resources["file_system"]
    access = account.access(EFS, account.clients())
    for _ in range(steps):
        access.target.open(access) or access.target.attach(access)
    account.finish("destroy", account.access(EFS))
    assert list(account.efs.file_systems) == [other]
    assert [one["FileSystemId"] for one in account.efs.mount_targets.values()] == [other]


def test_an_existing_file_system_is_leased_and_only_ever_described(account):
    subnets = [account.subnets[zone] for zone in "ac"]
    name = account.efs.existing(subnets, ThroughputMode="provisioned", ProvisionedThroughputInMibps=50.0)
    clients = [*account.clients(zone="c", in_group=False), ClientMachine(id=HYBRID)]
    account.aws.calls.clear()
    access = set_up(account, EFS | {"file_system": name}, clients)
    account.finish("destroy", access)

    assert (access.facts.leases, access.facts.zone) == ([f"efs:{name}"], "us-east-1c")
    assert access.facts.capacities["provisioned_mibps"] == 50
    assert {subnet_reached(account, access, client) for client in clients} == {account.subnets["c"]}
    assert all(call.operation.startswith("Describe") for call in account.aws.calls)
    assert not access.target.disposable


@pytest.mark.parametrize("tags", [(), (("flipbench", "no"),)])
def test_an_existing_file_system_needs_the_tag(account, tags):
    name = account.efs.existing([account.subnets["b"]], tags)
    with pytest.raises(FlipbenchError, match=f"aws efs tag-resource --resource-id {name}"):
        account.access(EFS | {"file_system": name})


def test_a_file_system_that_is_missing_or_out_of_reach_is_named(account):
    with pytest.raises(FlipbenchError, match=f"no EFS file system {SOME}"):
        account.access(EFS | {"file_system": SOME})
    with pytest.raises(FlipbenchError, match="has no mount target"):
        account.access(EFS | {"file_system": account.efs.existing([])})
    with pytest.raises(FlipbenchError, match="no available mount target in us-east-1b"):
        set_up(account, EFS | {"file_system": account.efs.existing([account.subnets["a"]])}, account.clients())


def test_a_mount_target_without_ipv4_is_passed_over(account):
    name = account.efs.existing([account.subnets[zone] for zone in "bc"])
    del next(iter(account.efs.mount_targets.values()))["IpAddress"]
    assert account.access(EFS | {"file_system": name}).facts.zone == "us-east-1c"


def test_a_node_outside_the_stacks_group_is_told_so_rather_than_left_to_time_out(account):
    with pytest.raises(FlipbenchError, match=f"{account.group}.*Add that group"):
        set_up(account, EFS, account.clients(launched=False, in_group=False))


def test_a_quota_ends_the_study_with_the_fix(account):
    with pytest.raises(FlipbenchError, match=r"ThroughputLimitExceeded.*Lower provisioned_mibps"):
        set_up(account, EFS | {"provisioned_mibps": 3000})
