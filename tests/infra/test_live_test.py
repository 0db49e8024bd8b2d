"""The live test needs an account. These show that its study is valid, and that it can fail."""

from types import SimpleNamespace

from flipbench.aws import sdk
from flipbench.core.study.model import Study
from flipbench.workflow.engines.cloud.admission import plan_for_aws
from infra.live_test import STUDY, faults


def result(status="completed", verdict="worse", change=-0.2):
    comparisons = [SimpleNamespace(verdict=verdict, change=change)]
    return SimpleNamespace(id="study", name="live-test", status=status, comparisons=comparisons)


def test_its_study_is_one_that_the_service_takes():
    plan = plan_for_aws(Study.parse(dict(STUDY)))
    assert [arm.fio["rate_iops"] for arm in plan.arms] == [500, 400]
    assert plan.max_cost_usd == 1


def test_it_fails_on_a_wrong_answer_or_a_leftover(aws):
    assert faults(result(), "<h1>live-test</h1>") == []
    for wrong in (result(status="failed"), result(verdict="same"), result(change=-0.1)):
        assert len(faults(wrong, "live-test")) == 1
    assert faults(result(), "") == ["The report is not this study's."]
    tags = [{"ResourceType": "volume", "Tags": sdk.study_tags("flipbench", "study")}]
    left = aws.client("ec2").create_volume(AvailabilityZone="us-east-1a", Size=1, TagSpecifications=tags)["VolumeId"]
    assert faults(result(), "live-test") == [f"{left} was left behind, and is billed."]
