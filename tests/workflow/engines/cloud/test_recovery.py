"""Studies that go badly, on AWS."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from flipbench.workflow.engines.cloud.workflow import Busy, StepFailed, Superseded
from tests.doubles.aws import Refusal
from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.shell_agent import ShellAgent
from tests.workflow.engines.cloud.studies import encryption, on_a_nas

pytestmark = pytest.mark.slow
FRESH = {"workloads": [{"rw": "write", "size": "64k", "files": "fresh"}], "trial": {"runtime": "none"}}
ENCRYPTED = encryption(**FRESH, arms=[{"name": "on", "settings": {"ontap.smb_encryption": True}}])


@pytest.fixture
def agent():
    return DirectAgent


@pytest.fixture(autouse=True)
def put_back(cloud):
    """After every test here, the settings are as they were and nothing is left."""
    cloud.ontap.add_svm("svm2")
    cloud.ontap.add_share("other", cloud.ontap.add_volume("vol2", "svm2"))
    before = cloud.ontap.configuration()
    yield
    assert (cloud.ontap.configuration(), cloud.leftovers()) == (before, {})


def at(cloud, step, action, times=1):
    """Calls `action(event)` before a step, the first `times` that it comes."""
    left = [times]

    def around(event, run):
        if event["step"] == step and left[0]:
            left[0] -= 1
            action(event)
        return run()

    cloud.around = around


def blocks_of(cloud, result):
    return [(b.kind, bool(b.abandoned)) for b in cloud.bundle(result.id).evidence().blocks]


@pytest.mark.parametrize("how", ["terminated", "silent"])
def test_a_lost_client_is_replaced_and_its_block_is_run_again(cloud, how):
    def lose(invocation):
        if not invocation.parameters["Task"].startswith("00004."):
            return False
        if how == "terminated":
            cloud.aws.client("ec2").terminate_instances(InstanceIds=[invocation.node])
            invocation.end("Failed", details="Terminated")
        cloud.ssm.silent.add(invocation.node)
        return True

    cloud.ssm.intercept = lose
    arms = ["nas", {"name": "disk", "target": {"kind": "ebs", "size": "8g"}}]
    result = cloud.run(on_a_nas(arms=arms))

    assert (result.status, [m.trials for m in result.measurements]) == ("completed", [1, 1])
    assert blocks_of(cloud, result)[3:] == [
        ("counted", True),
        ("prepare", False),
        ("prepare", False),
        ("counted", False),
    ]
    assert len(cloud.ec2.instances()) == 2


def test_a_block_that_times_out_twice_fails_the_study_and_its_execution_in_the_users_words(cloud):
    def time_out(invocation):
        if failing := invocation.parameters["Task"].startswith(("00003.", "00004.")):
            invocation.end("TimedOut", details="ExecutionTimedOut")
        return failing

    cloud.ssm.intercept = time_out
    result = cloud.run(encryption())

    assert (result.status, sorted(m.trials for m in result.measurements)) == ("failed", [0, 1])
    assert result.cause.startswith("A block failed twice. The command on client i-")
    execution = cloud.execution(result.id)
    assert (execution["status"], execution["cause"].startswith(result.cause)) == ("FAILED", True)


def test_a_throttle_that_outlasts_the_retries_costs_one_attempt_at_the_block(cloud):
    refusals = [Refusal("ThrottlingException", "Rate exceeded")] * 6

    def throttle(call):
        if call.operation == "SendCommand" and refusals:
            raise refusals.pop()

    cloud.aws.watchers.append(throttle)
    assert (cloud.run(ENCRYPTED).status, cloud.steps.count("retry_block")) == ("completed", 1)


def test_a_quota_is_named_with_its_fix(cloud):
    cloud.ec2.refusal = ("VcpuLimitExceeded", "You have requested more vCPU capacity than your limit.")
    assert "L-1216C47A" in cloud.run(ENCRYPTED).cause


@pytest.mark.parametrize("agent", [ShellAgent])
def test_cancel_ends_fio_in_the_middle_of_a_block_and_keeps_its_finished_trials(cloud):
    workloads = [{"name": "short", "size": "1m"}, {"name": "long", "size": "1m", "runtime": "10m", "rate_iops": 10}]
    cloud.agent.outlasts_waits = lambda i: (
        i.parameters["Task"].startswith("00002.") and "remove_files" not in cloud.steps
    )
    folder = cloud.agent.folder / "nodes"

    def cancel(seconds):
        if cloud.steps.count("measure") >= 2:
            cloud.on_wait = lambda seconds: None
            while not list(folder.glob("*/*/00002/trial-001.fio")):
                threading.Event().wait(0.05)
            assert cloud.request("POST", f"/studies/{cloud.index.open_ids()[0]}/cancel")[0] in (200, 202)

    cloud.on_wait = cancel
    result = cloud.run(encryption(arms=ENCRYPTED["arms"], workloads=workloads, seed=1))

    assert (result.status, cloud.execution(result.id)["status"]) == ("cancelled", "ABORTED")
    last = cloud.bundle(result.id).evidence().blocks[-1]
    assert ([trial.workload for trial in last.trials], last.abandoned) == (["short"], "The study was cancelled.")


@pytest.mark.parametrize(
    ("stop", "key"),
    [({"max_time": "1h"}, "stop.max_time"), ({"max_cost_usd": 1, "max_time": "100h"}, "stop.max_cost_usd")],
)
def test_the_limits_on_time_and_money_end_a_study_through_clean_up(cloud, stop, key):
    at(cloud, "collect", lambda _: cloud.clock.advance(50 * 3600))
    result = cloud.run(ENCRYPTED | {"stop": stop})
    assert (result.status, key in result.cause, bool(cloud.ontap.changes)) == ("failed", True, True)


def test_a_session_that_was_not_renewed_gives_no_verdict(cloud):
    connect = cloud.agent.on_connect
    cloud.agent.on_connect = lambda *mount: connect(*mount) if len(cloud.ssm.invocations) == 1 else None
    (comparison,) = cloud.run(encryption(**FRESH)).comparisons
    assert (comparison.verdict, comparison.findings[0].code) == ("invalid", "setting-not-proved")


def test_a_failed_restore_holds_the_target_and_raises_the_alarm_until_the_janitor_finishes_it(cloud, capfd):
    at(cloud, "restore", lambda _: cloud.ontap.go_down())
    study_id = cloud.submit(ENCRYPTED)
    cloud.run_out(janitor_rounds=1)

    result = cloud.result(study_id)
    (finding,) = (finding for finding in result.findings if finding.code == "not-restored")
    assert (result.status, cloud.execution(study_id)["status"]) == ("failed", "FAILED")
    assert "cifs security modify" in finding.remedy
    assert cloud.leftovers().keys() == {"open studies", "leases"}
    assert '"NotRestored"' in capfd.readouterr().out
    assert len([call for call in cloud.aws.calls if call.operation == "Publish" and "restored" in str(call)]) >= 1

    cloud.ontap.come_back()
    cloud.run_out()

    result = cloud.result(study_id)
    assert (result.status, "It has been since" in result.cause) == ("failed", True)
    assert "not-restored" not in {finding.code for finding in result.findings}


@pytest.mark.parametrize("step", ["restore", "tear_down", "release", "report", "announce"])
def test_a_clean_up_step_that_keeps_failing_does_not_stop_the_others_and_the_janitor_makes_it_good(cloud, step):
    def fail(event):
        raise StepFailed("Lambda is down.")

    at(cloud, step, fail, times=5)
    study_id = cloud.submit(ENCRYPTED)
    cloud.join()
    assert (cloud.index.open_ids(), cloud.steps[-1] == "announce" or step == "announce") == ([study_id], True)
    assert bool(cloud.ec2.instances("running")) == (step == "tear_down")

    cloud.run_out()

    assert cloud.result(study_id).status == cloud.index.get(study_id).status


def test_files_that_no_client_is_left_to_remove_are_named(cloud):
    at(cloud, "remove_files", lambda _: cloud.ssm.silent.update(i["InstanceId"] for i in cloud.ec2.instances()))
    result = cloud.run(ENCRYPTED)

    (folder,) = cloud.agent.data_files()
    assert [folder.name in finding.message for finding in result.findings if finding.code == "files-left"] == [True]
    shutil.rmtree(folder)


def test_a_removal_that_hangs_does_not_keep_the_setting_changed(cloud):
    hung = []

    def come_back_once_restored(seconds):
        if hung and len(cloud.ontap.changes) == 2 and hung[0].status == "InProgress":
            cloud.agent.start(hung[0])

    cloud.ssm.intercept = lambda sent: sent.parameters["Task"].startswith("remove") and not hung.append(sent)
    cloud.on_wait = come_back_once_restored
    result = cloud.run(ENCRYPTED)

    assert (result.status, [invocation.status for invocation in hung]) == ("completed", ["Success"])


@pytest.mark.parametrize("fio_has_ended", [True, False])
def test_the_janitor_ends_clients_that_would_not_terminate_and_the_target_is_held_while_they_may_run_fio(
    cloud, fio_has_ended
):
    def refuse(call):
        if call.operation == "TerminateInstances":
            cloud.clock.advance(900)
            raise Refusal("UnauthorizedOperation", "Denied.")

    def time_out(invocation):
        if failing := invocation.parameters["Task"].startswith("remove") and not fio_has_ended:
            invocation.end("TimedOut")
        return failing

    cloud.aws.watchers.append(refuse)
    cloud.ssm.intercept = time_out
    study_id = cloud.submit(ENCRYPTED)
    cloud.join()

    assert {"instances", "open studies"} <= cloud.leftovers().keys()
    assert ("leases" in cloud.leftovers(), cloud.index.get(study_id).status) == (not fio_has_ended, "failed")

    cloud.aws.watchers.remove(refuse)
    cloud.ssm.intercept = lambda invocation: False
    cloud.run_out()


def test_the_janitor_leaves_a_live_study_alone(cloud):
    def around(event, run):
        cloud.clock.advance(200)
        assert cloud.invoke("janitor", {}) == []
        return run()

    cloud.around = around
    result = cloud.run(ENCRYPTED | {"stop": {"rounds": 1, "max_time": "9h"}})
    assert (result.status, len(cloud.executions())) == ("completed", 1)


def test_janitors_that_race_start_one_clean_up_and_the_redriven_execution_is_refused(cloud):
    at(cloud, "collect", lambda event: cloud.stop(event["execution"]))
    study_id = cloud.submit(ENCRYPTED)
    cloud.join()
    together = threading.Barrier(3)
    cloud.aws.watchers.append(
        lambda call: call.role == "janitor" and call.operation == "DescribeExecution" and together.wait()
    )

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: cloud.invoke("janitor", {}), range(3)))
    cloud.aws.watchers.pop()
    cloud.join()

    assert (len(cloud.executions()), cloud.index.get(study_id).status) == (2, "cancelled")
    # moto has no redrive. It would deliver the stopped execution's tasks again, under the same name.
    for step in ("launch", "apply", "measure", "restore"):
        with pytest.raises(Superseded):
            cloud.invoke("step", {"step": step, "id": study_id, "execution": study_id})


def test_clean_up_waits_for_a_lambda_that_outlives_the_stop(cloud):
    changing, go_on, late, refused = threading.Event(), threading.Event(), [], []

    def hold(call):
        if threading.current_thread() in late and call.operation == "GetSecretValue":
            changing.set()
            go_on.wait()

    def around(event, run):
        if event["step"] == "apply":
            late.append(threading.Thread(target=run))
            late[0].start()
            changing.wait()
            cloud.stop(event["execution"])
            return {"id": event["id"], "wait": 0}
        try:
            return run()
        except Busy:
            refused.append((event["step"], len(cloud.ontap.changes)))
            go_on.set()
            late[0].join()
            raise

    cloud.aws.watchers.append(hold)
    cloud.around = around
    result = cloud.run(ENCRYPTED)

    assert (result.status, refused, len(cloud.ontap.changes)) == ("cancelled", [("begin_clean_up", 0)], 2)


def test_twenty_studies_of_one_file_system_run_one_at_a_time_and_all_finish(cloud):
    active, queued, together = set(), set(), {}
    elsewhere = ENCRYPTED | {"target": ENCRYPTED["target"] | {"volume": cloud.fsx.id_of("vol2"), "share": "other"}}
    all_queued = threading.Event()

    def around(event, run):
        if event["step"] == "open_targets":
            all_queued.wait()
            active.add(event["id"])
            together[event["id"]] = max(together.get(event["id"], 0), len(active))
        if event["step"] == "release":
            active.discard(event["id"])
        answer = run()
        if event["step"] == "queue":
            queued.add(event["id"])
        if len(queued) >= 19:
            all_queued.set()
        return answer

    cloud.around = around
    ids = [cloud.submit(elsewhere if number % 2 else ENCRYPTED) for number in range(20)]
    cloud.run_out()

    assert {(record.status, record.cause) for record in map(cloud.index.get, ids)} == {("completed", None)}
    assert (together, len(queued)) == (dict.fromkeys(ids, 1), 19)


def test_ten_studies_with_a_stale_password_make_one_failed_login_between_them(cloud):
    cloud.ontap.reset_password("changed")
    ids = [cloud.submit(ENCRYPTED) for _ in range(10)]
    cloud.run_out()

    assert (cloud.ontap.failed_logins, cloud.ec2.instances()) == (1, [])
    assert all("flipbench/ontap" in cloud.result(each).cause for each in ids)
