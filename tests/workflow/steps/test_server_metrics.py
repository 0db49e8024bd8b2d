import pytest

from flipbench.core.diagnosis.minutes import covered_minutes
from flipbench.core.formats.server_metrics import ServerMetrics
from flipbench.results.bundle import layout
from flipbench.workflow.steps.server_metrics import server_metrics
from tests.aws.test_cloudwatch import WHOLE, put
from tests.core.diagnosis.cases import FSX, evidence_of, fsx_facts, result_of
from tests.doubles.aws import Refusal
from tests.workflow.steps.staged import Staged


def finished(tmp_path, **keys):
    staged = Staged(tmp_path, evidence_of(lambda *_: 1000, target=FSX, facts=fsx_facts(), arms=["a"], **keys))
    staged.play(staged.evidence.blocks)
    return staged


def waited(staged):
    began = staged.now
    while wait_seconds := server_metrics(staged.context()).wait_seconds:
        staged.now += wait_seconds
    return staged.now - began


def test_it_waits_until_a_later_point_shows_that_the_last_minute_is_whole(aws, tmp_path):
    staged = finished(tmp_path)
    (minute,) = covered_minutes(staged.evidence.blocks[-1].trials[0])
    for at in (minute, minute + 60):
        assert server_metrics(staged.context()).wait_seconds
        put(aws, "AWS/FSx", WHOLE, at, CPUUtilization=25, DataReadOperations=60_000)
    assert not server_metrics(staged.context()).wait_seconds
    figures = result_of(staged.context().bundle.evidence()).measurements[0].server
    assert {f.name: f.value for f in figures} == {"cpu_per_operation_us": 250, "cpu_percent": 25, "read_iops": 1000}


def test_the_wait_ends_as_soon_as_the_last_minute_is_old_enough_to_be_whole(aws, tmp_path):
    staged = finished(tmp_path)
    (minute,) = covered_minutes(staged.evidence.blocks[-1].trials[0])
    put(aws, "AWS/FSx", WHOLE, minute, CPUUtilization=25, DataReadOperations=60_000)
    waited(staged)
    assert staged.now == minute + 60 + 300


def test_points_that_never_come_are_given_up_ten_minutes_after_the_last_minute(aws, tmp_path):
    staged = finished(tmp_path)
    (minute,) = covered_minutes(staged.evidence.blocks[-1].trials[0])
    waited(staged)
    assert staged.now == minute + 60 + 600


def test_nothing_is_waited_for_if_no_minute_was_covered(aws, tmp_path):
    assert waited(finished(tmp_path, diagnose={"rounds": 0})) == 0


def test_a_cancelled_study_does_not_wait(aws, tmp_path):
    staged = finished(tmp_path)
    staged.context().update(cancel_requested=True)
    assert waited(staged) == 0


@pytest.mark.parametrize(("code", "seconds"), [("AccessDenied", 0), ("Throttling", 600)])
def test_an_error_is_recorded_and_tried_again_only_if_it_may_pass(aws, tmp_path, code, seconds):
    def refuse(call):
        raise Refusal(code)

    aws.watchers.append(refuse)
    staged = finished(tmp_path)
    assert waited(staged) == seconds
    assert code in staged.context().bundle.read(layout.SERVER_METRICS, ServerMetrics).errors[0]


def test_a_local_study_has_no_server_to_ask(tmp_path):
    staged = Staged(tmp_path, evidence_of(lambda *_: 1000), local=True)
    assert waited(staged) == 0
    assert staged.context().bundle.files.read(layout.SERVER_METRICS) is None
