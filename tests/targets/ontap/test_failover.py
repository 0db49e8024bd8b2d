import pytest

from flipbench.core.state.index import Index
from flipbench.workflow.steps.ending import request_cancel
from tests.ontap_bench import CLIENT, NFS, SMB, named, study_of

pytest_plugins = ["tests.ontap_bench"]
ACCEPTING = NFS | {"accept_slow_changes": True}
THROUGHPUT = named("fsx.throughput_capacity")


def failing_over(bench):
    bench.fsx.configuration()
    return any(action["Status"] == "IN_PROGRESS" for action in bench.fsx.actions)


@pytest.fixture
def asked_in_failover(bench):
    """The requests that reach ONTAP while its servers are being swapped. Their replies are lost."""
    invoke, asked = bench.relay.Invoke, []

    def relay(request):
        if failing_over(bench):
            asked.append(request)
            bench.ontap.replies_to_lose = 1
        return invoke(request)

    bench.relay.Invoke = relay
    return asked


def test_a_study_waits_for_someone_elses_failover_before_it_logs_in(bench, asked_in_failover):
    THROUGHPUT.apply(bench.opened(ACCEPTING), 512)
    assert bench.opened(NFS).facts.environment["ONTAP version"]
    assert asked_in_failover == []


def test_a_study_cancelled_during_its_failover_restores_afterwards_and_never_polls_ontap(bench, asked_in_failover):
    before, index = (bench.ontap.configuration(), bench.fsx.configuration()), Index(bench.world.table)
    bench.fsx.update_seconds = 2400

    def cancel_in_second_failover():
        if len(bench.fsx.actions) == 2:
            index.update(index.open_ids()[0], request_cancel)

    bench.on_wait = cancel_in_second_failover
    arms = [{THROUGHPUT.name: level, "ontap.read_ahead": "file_prefetch"} for level in (256, 512)]
    record = bench.run(study_of(ACCEPTING, *arms, stop={"rounds": 1, "max_cost_usd": 100})).record

    assert (record.status, asked_in_failover) == ("cancelled", [])
    assert (bench.ontap.configuration(), bench.fsx.configuration()) == before


def test_a_change_of_iops_has_no_failover_and_does_not_hold_up_a_login(bench):
    named("fsx.ssd_iops").apply(bench.opened(ACCEPTING), 6000)
    bench.opened(NFS)
    assert bench.skipped_seconds == 0


@pytest.mark.parametrize(("under_load", "value", "proved"), [(4, True, True), (1, True, False), (4, False, False)])
def test_channels_are_counted_under_load_since_an_idle_client_drops_them(bench, under_load, value, proved):
    access = bench.opened(SMB)
    bench.flip(access, {"ontap.smb_multichannel": value})
    evidence = bench.evidence(**{"smb.connections": under_load})
    bench.ontap.connect(CLIENT.address, connection_count=1)
    assert named("ontap.smb_multichannel").prove(access, value, evidence).proved is proved
