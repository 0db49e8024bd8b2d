from unittest import mock

import pytest

from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.planning.build import make_plan
from flipbench.core.plugins.flip import flip
from tests.doubles.aws import Refusal
from tests.doubles.fsx import SVM
from tests.ontap_bench import NFS, named, study_of

pytest_plugins = ["tests.ontap_bench"]
ACCEPTING = NFS | {"accept_slow_changes": True}
THROUGHPUT, IOPS = named("fsx.throughput_capacity"), named("fsx.ssd_iops")


def test_plan_states_the_failover_and_the_cooldown_and_the_study_must_accept_them():
    with pytest.raises(BadInput, match=r"failover.*6 hours.*accept_slow_changes: true"):
        make_plan(study_of(NFS, {THROUGHPUT.name: 512}))
    [notice] = make_plan(study_of(ACCEPTING, {THROUGHPUT.name: "512 MBps"})).notices
    assert all(words in notice for words in ("failover", "6 hours", "restore"))


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        (ACCEPTING, {THROUGHPUT.name: 500}, "Use one of: 128, 256, 384"),
        (ACCEPTING, {IOPS.name: "many"}, "or `automatic`"),
        (ACCEPTING | {"admin_secret": None}, {THROUGHPUT.name: 512}, "who is connected"),
    ],
)
def test_plan_refuses_what_cannot_work(target, settings, message):
    with pytest.raises(BadInput, match=message):
        make_plan(study_of(target, settings))


@pytest.mark.parametrize(("setting", "value", "original"), [(THROUGHPUT, 512, 128), (IOPS, 6000, "automatic")])
@pytest.mark.parametrize("cooldown_hours", [0, 6])
def test_a_capacity_is_put_back_as_soon_as_fsx_allows(bench, setting, value, original, cooldown_hours):
    bench.fsx.cooldown_seconds = cooldown_hours * 3600
    access, before = bench.opened(ACCEPTING), bench.fsx.configuration()
    assert setting.read(access) == original
    bench.flip(access, {setting.name: value})
    assert setting.prove(access, value, bench.evidence()).proved
    bench.flip(access, {setting.name: original})
    assert (bench.fsx.configuration(), len(bench.fsx.actions)) == (before, 2)
    assert bench.skipped_seconds == pytest.approx(1800 + max(1800, cooldown_hours * 3600), abs=400)


def test_restoring_waits_for_a_change_that_does_not_show_yet(bench):
    access = bench.opened(ACCEPTING)
    flip(access, THROUGHPUT, 512, lambda: None)
    hidden, bench.fsx.actions = bench.fsx.actions, []
    assert flip(access, THROUGHPUT, 128, lambda: None) > 0
    bench.fsx.actions = hidden
    bench.flip(access, {THROUGHPUT.name: 128})
    assert [action["Status"] for action in bench.fsx.actions] == ["COMPLETED", "COMPLETED"]
    assert bench.fsx.throughput_mbps == 128


def test_an_update_that_fails_ends_with_its_reason_and_is_not_repeated(bench):
    access, bench.fsx.update_failure = bench.opened(ACCEPTING), "Not enough capacity in the zone."
    with pytest.raises(FlipbenchError, match="Not enough capacity in the zone"):
        bench.flip(access, {THROUGHPUT.name: 512})
    assert len(bench.fsx.actions) == 1


def test_a_refusal_outside_any_cooldown_is_final(bench):
    with pytest.raises(FlipbenchError, match="Too few IOPS"):
        bench.flip(bench.opened(ACCEPTING), {IOPS.name: 100})


@pytest.mark.parametrize("code", ["UnsupportedOperation", "InvalidNetworkSettings"])
def test_any_other_refusal_is_final_too_and_is_not_taken_for_an_update_under_way(bench, code):
    access = bench.opened(ACCEPTING)
    bench.fsx.UpdateFileSystem = mock.Mock(side_effect=Refusal(code))
    with pytest.raises(FlipbenchError, match=code):
        bench.flip(access, {THROUGHPUT.name: 512})
    assert THROUGHPUT.busy(access) == 0


def test_someone_elses_update_during_a_block_spoils_its_proof(bench):
    access, evidence = bench.opened(ACCEPTING), bench.evidence()
    IOPS.apply(bench.opened(ACCEPTING), 6000)
    assert not THROUGHPUT.prove(access, 128, evidence).proved


def test_a_value_that_this_file_system_cannot_have_and_a_failover_under_others_are_refused(bench):
    access, bench.fsx.ssd_gib = bench.opened(ACCEPTING), 2048
    with pytest.raises(FlipbenchError, match="Use one of: 128, 256, 512"):
        THROUGHPUT.guard(access, 384)
    with pytest.raises(FlipbenchError, match="6144 or more"):
        IOPS.guard(access, 4000)
    with pytest.raises(FlipbenchError, match="needs 5,120 GiB of SSD and 160,000 IOPS"):
        THROUGHPUT.guard(access, 4096)
    bench.fsx.throughput_mbps = 4096
    with pytest.raises(FlipbenchError, match="needs 160,000 IOPS"):
        IOPS.guard(access, "automatic")
    bench.ontap.connect("10.0.9.9")
    with pytest.raises(FlipbenchError, match="every client of the file system"):
        THROUGHPUT.guard(access, 512)


@pytest.mark.parametrize(("generation", "most"), [(1, 160_000), (2, 200_000), (3, 720_000)])
def test_each_generation_has_its_own_range_of_iops(bench, generation, most):
    access, bench.fsx.deployment_type = bench.opened(ACCEPTING), f"SINGLE_AZ_{generation}"
    bench.fsx.ssd_gib = 16_384
    IOPS.guard(access, IOPS.parse(most))
    with pytest.raises(FlipbenchError, match=f"at most {most:,} IOPS"):
        IOPS.guard(access, most + 1)


def test_iops_out_of_range_are_not_taken_for_a_cooldown(bench):
    access = bench.opened(ACCEPTING)
    bench.flip(access, {THROUGHPUT.name: 512})
    bench.fsx.UpdateFileSystem = mock.Mock(side_effect=Refusal("BadRequest", "Invalid SSD IOPS provided: 90000"))
    with pytest.raises(FlipbenchError, match="Invalid SSD IOPS"):
        IOPS.apply(access, 90_000)


def test_a_study_sets_each_level_once_and_restores_after_the_cooldown(bench):
    before = bench.fsx.configuration()
    arms = [{THROUGHPUT.name: level, "ontap.nvme_cache": cache} for level in (256, 512) for cache in (False, True)]
    context = bench.run(study_of(ACCEPTING, *arms, stop={"rounds": 1, "max_cost_usd": 100}))
    assert (context.record.status, context.record.cause) == ("completed", None)
    asked = [action["TargetFileSystemValues"]["OntapConfiguration"] for action in reversed(bench.fsx.actions)]
    assert [values["ThroughputCapacityPerHAPair"] for values in asked] == [256, 512, 128]
    assert all(block.proved for block in context.bundle.evidence().blocks)
    assert bench.fsx.configuration() == before


@pytest.mark.parametrize(
    ("said", "waits"),
    [
        ("Invalid SSD IOPS provided: 150000.", False),
        ("Throughput capacity 2048 is not supported for this file system.", False),
        ("Invalid request: updates must be at least 6 hours apart.", True),
        ("The file system cannot be updated at this time.", True),
    ],
)
def test_during_a_cooldown_only_a_refusal_that_may_pass_is_waited_out(bench, said, waits):
    access = bench.opened(ACCEPTING)
    bench.flip(access, {THROUGHPUT.name: 512})
    bench.fsx.UpdateFileSystem = mock.Mock(side_effect=Refusal("BadRequest", said))
    if waits:
        assert THROUGHPUT.apply(access, 2048) > 0
    else:
        with pytest.raises(FlipbenchError, match=said):
            THROUGHPUT.apply(access, 2048)


def test_a_value_that_fsx_never_takes_ends_the_study_before_any_client_or_change(bench):
    context = bench.run(study_of(ACCEPTING, {IOPS.name: 6000}, {IOPS.name: 180_000}, stop={"max_cost_usd": 1000}))
    assert "at most 51,200 IOPS" in context.record.cause
    assert (bench.clients.launched, bench.fsx.actions) == (False, [])


def test_an_svms_account_cannot_vouch_for_the_clients_of_other_svms(bench):
    bench.put_secret(SVM)
    THROUGHPUT.guard(bench.opened(ACCEPTING), 512)
    bench.ontap.add_svm("svm2")
    with pytest.raises(FlipbenchError, match="sees the clients of only one"):
        THROUGHPUT.guard(bench.opened(ACCEPTING), 512)
