from unittest import mock

import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import Command, TargetFacts
from flipbench.core.formats.tasks import ClientReport
from flipbench.core.formats.trials import BlockSummary
from flipbench.core.state.records import Progress
from flipbench.results.bundle.layout import Bundle
from flipbench.workflow.steps import budget
from tests.core.diagnosis.cases import FSX, START, evidence_of, fsx_facts
from tests.doubles.pricing import Pricing
from tests.workflow.steps.staged import Staged

# At 10,000 IOPS this is metered at 0.305 GiB, or 0.0198 USD, a second.
ELASTIC = {"target": {"kind": "efs"}, "workloads": [{"rw": "randwrite", "size": "1m"}], "arms": ["a"]}


@pytest.fixture
def approved(aws, tmp_path):
    def approve(limit_usd, rounds=4, **keys):
        aws.add(Pricing())
        stop = {"max_cost_usd": limit_usd, "rounds": rounds}
        staged = Staged(tmp_path, evidence_of(lambda *_: 10_000, stop=stop, diagnose={"rounds": 0}, **keys))
        context = staged.context()
        budget.approve(context)
        context.save_inventory()
        return staged

    return approve


def test_a_study_whose_least_cost_is_over_its_limit_is_refused(approved):
    with pytest.raises(BadInput, match=r"stop.max_cost_usd: This study costs at least .* 'Clients: 100 × c7i.large"):
        approved(0.5, target=FSX, facts=fsx_facts(), clients={"count": 100})


def test_the_days_prices_are_kept_with_those_of_the_monthly_figure(approved):
    prices = approved(25, target=FSX, facts=fsx_facts()).context().inventory.prices
    assert prices.usd == {"client/c7i.large/linux": 0.1, "fsx/SINGLE_AZ_1/gib": 0.13, "fsx/SINGLE_AZ_1/mbps": 0.8}


def test_no_wait_outlasts_the_money_and_then_the_study_stops(approved):
    staged = approved(1.02, target=FSX, facts=fsx_facts())
    staged.now += 3600
    assert budget.seconds_allowed(staged.context()) == pytest.approx(9 * 3600)
    staged.now += 9 * 3600 + 1
    with pytest.raises(FlipbenchError, match=r"reached its cost limit of 1\.02 USD"):
        budget.seconds_allowed(staged.context())


def test_metered_blocks_are_each_read_once_and_add_up_to_the_limit(approved):
    staged, allowed = approved(2, rounds=8, **ELASTIC), 0
    read_block = mock.patch.object(Bundle, "read_block", autospec=True, side_effect=Bundle.read_block)
    with read_block as reads, pytest.raises(FlipbenchError, match=r"having spent about 2\.01"):
        for block in staged.evidence.blocks:
            staged.play([block])
            assert budget.seconds_allowed(staged.context()) == budget.seconds_allowed(staged.context())
            allowed += block.counts
    assert (allowed, reads.call_count) == (4, 6)


def sending(staged, blocks_done):
    """Plays the first blocks, and begins a command of 20 s for the next. Returns what was spent before it."""
    staged.play(staged.evidence.blocks[:blocks_done])
    context = staged.context()
    run_state = context.run_state
    for block in staged.evidence.blocks[:blocks_done]:
        run_state.schedule.next_block(context.plan)
        run_state.schedule.record(context.plan, block)
    run_state.schedule.next_block(context.plan)
    context.update(progress=Progress(updated_at=staged.now))
    budget.seconds_allowed(context)
    budget.fit_next_command(context)
    before_usd = budget.spend_so_far(context).usd
    times = {"sent_at": staged.now, "due_at": staged.now + 20, "timeout_at": staged.now + 4000}
    run_state.sequence, run_state.begun = blocks_done + 1, True
    run_state.command = Command(task=run_state.block_name, fleet=0, clients=[], handles=[], **times)
    context.save_run_state()
    return before_usd


def test_a_block_is_metered_while_it_runs(approved):
    staged = approved(2, **ELASTIC)
    before_usd = sending(staged, 2)
    staged.now += 10
    assert budget.spend_so_far(staged.context()).usd - before_usd == pytest.approx(0.198, rel=0.01)


@pytest.mark.parametrize(("reports", "usd"), [({}, 0.397), ({"i-1": ClientReport(status="failed")}, 0)])
def test_a_block_that_was_lost_is_paid_for_unless_it_never_began(approved, reports, usd):
    staged = approved(2, **ELASTIC)
    before_usd = sending(staged, 2)
    context = staged.context()
    lost = BlockSummary(name=context.run_state.block_name, kind="counted", arm="a", abandoned="Lost.", clients=reports)
    context.bundle.write_block(lost)
    context.run_state.begun, context.run_state.command = False, None
    context.save_run_state()
    budget.seconds_allowed(staged.context())
    assert budget.spend_so_far(staged.context()).usd - before_usd == pytest.approx(usd, rel=0.01)


def test_files_that_cannot_be_paid_for_are_not_written(approved):
    # 100 GiB at 0.065 USD each.
    staged = approved(7, **ELASTIC | {"workloads": [{"size": "100g"}]})
    staged.now += 6 * 3600
    with pytest.raises(FlipbenchError, match=r"writing its files would cost about 6\.50"):
        sending(staged, 0)


def nfs_at(server):
    target = {"kind": "nfs", "server": server, "export": "/data"}
    return {"target": target, "facts": TargetFacts(address=server), "clients": {}, "arms": ["a"]}


def test_traffic_to_a_server_whose_zone_is_unknown_counts_towards_the_limit(approved):
    staged = approved(5, **nfs_at("files.example.com"), workloads=[{"bs": "1m", "size": "1m"}])
    staged.play(staged.evidence.blocks)
    with pytest.raises(FlipbenchError, match="cost limit"):
        budget.seconds_allowed(staged.context())


@pytest.mark.parametrize(
    ("server", "zone"), [("10.9.1.5", "us-east-1b"), ("10.9.2.5", None), ("10.9.3.5", None), ("files.test", None)]
)
def test_a_servers_zone_is_that_of_its_subnet_unless_vpcs_disagree(aws, approved, server, zone):
    ec2 = aws.client("ec2")
    for subnets in ({"10.9.1.0/24": "b", "10.9.2.0/24": "b"}, {"10.9.2.0/24": "c"}):
        vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
        for block, letter in subnets.items():
            ec2.create_subnet(VpcId=vpc, CidrBlock=block, AvailabilityZone=f"us-east-1{letter}")
    assert approved(25, **nfs_at(server)).context().inventory.targets[0].zone == zone


def test_a_local_study_has_only_its_deadline(tmp_path):
    staged = Staged(tmp_path, evidence_of(lambda *_: 1000, stop={"max_cost_usd": 0.001}), local=True)
    budget.approve(staged.context())
    assert budget.seconds_allowed(staged.context()) == 1e6
    staged.now = START + 1e6
    with pytest.raises(FlipbenchError, match="reached its deadline"):
        budget.seconds_allowed(staged.context())


@pytest.mark.slow
def test_the_workflow_stops_a_study_at_its_cost_and_reports_what_it_spent(cloud):
    def stall(event, run):
        if event["step"] == "apply":
            cloud.clock.advance(3000)
        return run()

    cloud.around = stall
    result = cloud.run(
        {
            "name": "dear",
            "target": {"kind": "nfs", "server": "10.0.0.5", "export": "/data"},
            "clients": {"instance_type": "m6i.4xlarge"},
            "workloads": [{"size": "1m"}],
            "trial": {"runtime": "100ms", "ramp": 0},
            "stop": {"max_cost_usd": 0.5},
        }
    )
    assert (result.status, result.cause[:32]) == ("failed", "The study reached its cost limit")
    assert result.cost.usd == pytest.approx(0.768 * 3000 / 3600 + 0.02, abs=0.06)


def test_the_deletion_of_a_new_file_system_is_kept_back_from_the_limit(approved):
    # It costs 20 USD an hour, and takes five minutes or more to delete.
    staged = approved(20, target={"kind": "fsx-lustre", "size": "100800g"}, arms=["a"])
    assert 50 * 60 < budget.seconds_allowed(staged.context()) < 55 * 60
