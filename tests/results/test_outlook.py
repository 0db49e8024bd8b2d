import json
import re
import threading
from pathlib import Path

import pytest
from botocore.exceptions import ClientError, EndpointConnectionError

from flipbench.aws import sdk
from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.core.study.document import read_document
from flipbench.core.study.model import Study
from flipbench.results.outlook import build_outlook
from flipbench.results.report.outlook import print_outlook
from tests.core.diagnosis.cases import FSX, codes, diagnosed, message
from tests.doubles.pricing import Pricing
from tests.planned import planned

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    return lambda **keys: build_outlook(planned(**keys), lambda *_: pytest.fail("AWS was asked"))


def spans(outlook):
    return {line.item: (line.usd.min, line.usd.max) for line in outlook.cost_lines}


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_plans_within_the_default_limit_or_half_of_its_own(example, offline):
    plan = make_plan(Study.parse(read_document(example.read_bytes()).data))
    outlook = build_outlook(plan, None)
    assert outlook.cost_usd.min < max(25, plan.max_cost_usd / 2)
    assert outlook.cost_usd.min <= outlook.likely_cost_usd <= outlook.cost_usd.max
    assert outlook.seconds.min <= outlook.likely_seconds <= outlook.seconds.max + outlook.preparing_seconds.max
    assert all(least <= most for least, most in spans(outlook).values())
    assert sum(most for _, most in spans(outlook).values()) == pytest.approx(outlook.cost_usd.max, abs=0.001)


def test_the_plan_of_a_local_study_never_loads_boto3(flipbench):
    done = flipbench("plan", EXAMPLES / "fsync-cost.yaml", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "pydantic" in done.stderr
    assert "botocore" not in done.stderr


def test_without_credentials_a_plan_says_what_it_did_not_look_up(offline):
    assert "No AWS credentials were found, so these were not looked up: fsvol-" in " ".join(offline(target=FSX).notices)


def test_a_profile_that_does_not_exist_is_named_and_the_plan_is_still_made(offline, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "mistyped")
    assert "profile (mistyped) could not be found" in " ".join(offline(target=FSX).notices)


def test_small_writes_to_elastic_efs_are_priced_at_32_kib_each(offline):
    workload = {"rw": "randwrite", "iodepth": 128, "total_rate_iops": 10_000, "size": "1m"}
    keys = {"target": {"kind": "efs"}, "arms": ["a"], "workloads": [workload], "trial": {"runtime": "15m", "ramp": 0}}
    assert spans(offline(**keys, stop={"rounds": 4, "max_cost_usd": 99}))["EFS Elastic throughput"] == pytest.approx(
        (65.92, 65.92), abs=0.03
    )
    with pytest.raises(BadInput, match=r"at least 66\.0\d USD, over its limit of 25\.00.*'EFS Elastic throughput'"):
        offline(**keys)


def test_the_range_holds_what_a_study_at_a_usual_speed_does_cost(offline):
    keys = {"target": {"kind": "efs"}, "workloads": [{"rw": "randwrite", "bs": "16k", "numjobs": 16}]}
    keys["trial"] = {"sustain": "2m"}
    least, most = spans(offline(**keys))["EFS Elastic throughput"]
    spent = {line.item: line.usd for line in diagnosed(lambda *_: 1560, **keys).cost.lines}["EFS Elastic throughput"]
    assert least < spent < most


def test_the_likely_time_and_cost_are_those_of_a_study_of_twelve_rounds_at_the_usual_speed(offline):
    # Sixteen jobs at EFS's usual 8 ms.
    keys = {"target": {"kind": "efs"}, "workloads": [{"rw": "randwrite", "bs": "16k", "numjobs": 16, "size": "1m"}]}
    keys |= {"trial": {"sustain": "0s"}, "diagnose": {"rounds": 0}}
    (likely,) = (line.likely_usd for line in offline(**keys).cost_lines if "Elastic" in line.item)
    spent = {line.item: line.usd for line in diagnosed(lambda *_: 1960, **keys, stop={"rounds": 12}).cost.lines}
    assert likely == pytest.approx(spent["EFS Elastic throughput"], rel=0.02)
    local = offline(workloads=[{"size": "1m"}])
    assert local.likely_seconds == pytest.approx(12 * 2 * 20 + 2 * 120, rel=0.03)


def test_a_plan_says_where_its_limit_comes_before_its_highest_cost(offline, capsys):
    print_outlook(offline(target={"kind": "efs"}, arms=["measured"], workloads=[{"rw": "randwrite", "numjobs": 16}]))
    shown = " ".join(capsys.readouterr().out.split())
    assert ("it is stopped if it reaches stop.max_cost_usd, 25.00 USD" in shown, "measured" in shown) == (True, False)


def test_an_aws_that_cannot_be_reached_or_refuses_is_put_in_plain_words():
    def refused(*_):
        raise ClientError({"Error": {"Code": "AccessDenied", "Message": "Not for you"}}, "GetProducts")

    def unreachable(*_):
        raise EndpointConnectionError(endpoint_url="https://api.pricing.example/")

    for aws, said in ((refused, "AWS refused GetProducts (AccessDenied): Not for you."), (unreachable, "No answer")):
        notices = " ".join(build_outlook(planned(target={"kind": "ebs"}), aws).notices)
        assert (said in notices, "Error" in notices) == (True, False)


@pytest.mark.parametrize(
    ("target", "workload", "advice"),
    [
        (
            {"kind": "efs"},
            {"rw": "randwrite", "iodepth": 1024},
            "Use larger blocks, or ask AWS for a higher IOPS quota.",
        ),
        ({"kind": "ebs", "type": "gp2"}, {"iodepth": 32}, "Raise target.size, stripe over more target.volumes, or use"),
    ],
)
def test_a_limit_is_given_advice_that_its_storage_can_follow(offline, target, workload, advice):
    keys = {"clients": {"instance_type": "c7i.8xlarge"}, "stop": {"max_cost_usd": 1000}}
    (capped,) = (f for f in offline(target=target, workloads=[workload], **keys).findings if f.code == "capped")
    assert capped.remedy.startswith(advice)


def test_traffic_between_zones_is_in_the_most_only_where_the_zones_are_unknown(offline):
    assert not any("zones" in item for item in spans(offline(target=FSX)))
    least, most = spans(offline(target=FSX, clients={"subnet": "subnet-01234567"}))[
        "Traffic between zones, if they differ"
    ]
    assert least == 0 < most


@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ({"target": FSX, "workloads": [{"size": "4g"}]}, {"fits-in-cache"}),
        ({"target": FSX, "workloads": [{"size": "40g"}]}, set()),
        ({"target": {"kind": "ebs"}, "workloads": [{"iodepth": 32}]}, {"capped"}),
        ({"target": {"kind": "ebs"}, "workloads": [{"iodepth": 32, "total_rate_iops": 2500}]}, set()),
        ({"target": FSX, "workloads": [{"rw": "write", "bs": "1m", "numjobs": 4}]}, {"client-bound"}),
        (
            {"target": FSX, "workloads": [{"rw": "write", "bs": "1m"}], "clients": {"instance_type": "c7i.8xlarge"}},
            set(),
        ),
        ({"workloads": [{"direct": 0, "size": "1m", "iodepth": 4}]}, {"fits-in-cache", "depth-not-reached"}),
        ({"workloads": [{"ioengine": "posixaio", "iodepth": 32}]}, {"depth-not-reached"}),
        ({"workloads": [{"ioengine": "posixaio", "iodepth": 4, "nrfiles": 4}]}, set()),
        ({}, set()),
    ],
)
def test_it_warns_of_what_would_spoil_the_answer(offline, keys, found):
    assert codes(offline(**keys)) == found


def test_the_terminal_shows_each_line_and_the_source_of_its_prices(offline, capsys):
    print_outlook(offline(name="esc\u202e", target={"kind": "ebs"}, clients={"instance_type": "r8g.2xlarge"}))
    shown = " ".join(capsys.readouterr().out.split())
    assert re.match(r"esc\\u202e Time: about \d+ min; at most [^:]* Cost: about [\d.]+ USD; at most", shown)
    assert "Clients: 1 × r8g.2xlarge, Linux" in shown
    assert "built-in table of 2026-12 for us-east-1. It lacks r8g.2xlarge" in shown


def test_with_credentials_it_looks_up_prices_and_limits_and_says_what_it_could_not(aws, monkeypatch):
    monkeypatch.setattr("flipbench.aws.survey._PATIENCE_SECONDS", None)
    aws.add(Pricing())
    arms = [{"name": "ebs", "target": {"kind": "ebs", "throughput": 700}}]
    arms.append({"name": "efs", "target": {"kind": "efs", "file_system": "fs-01234567"}})
    outlook = build_outlook(planned(target={}, arms=arms, workloads=[{"bs": "1m", "iodepth": 8}]), sdk.client)
    assert outlook.prices.startswith("Prices are from the Price List API for us-east-1")
    assert "the client's EBS bandwidth sustains" in message(outlook, "client-bound")
    assert [note[:30] for note in outlook.notices if "look" in note] == ["Could not look up fs-01234567:"]


def test_an_aws_that_does_not_answer_is_not_waited_for(monkeypatch):
    monkeypatch.setattr("flipbench.aws.survey._PATIENCE_SECONDS", 0.01)
    answered = threading.Event()
    outlook = build_outlook(planned(target={"kind": "ebs"}), lambda *_: answered.wait())
    answered.set()
    assert "Could not look up prices: AWS did not answer in time." in outlook.notices


def test_it_says_when_the_cost_limit_may_take_traffic_to_cross_zones(offline):
    targets = ({"kind": "nfs", "server": "10.0.0.5", "export": "/data"}, FSX, {"kind": "ebs"})
    assert ["traffic counts towards" in " ".join(offline(target=t).notices) for t in targets] == [True, False, False]


def test_a_local_plan_says_that_the_ontap_secret_is_missing(offline, home):
    names = {"address": "filer.test", "svm": "svm1", "volume": "vol1", "admin_secret": "flipbench/ontap"}
    target, secret = {"kind": "ontap", "path": "/mnt/vol1", **names}, home / "secrets" / "ontap.json"
    assert f"cannot start yet. {secret}: No such file" in " ".join(offline(target=target).notices)
    secret.parent.mkdir(parents=True)
    secret.touch(0o600)
    secret.write_text(json.dumps({"username": "u", "password": "p", "server": "filer.test"}))
    assert offline(target=target, trial={"sustain": "0s"}).notices == []


@pytest.mark.parametrize(
    ("arms", "warned"), [([], False), ([{"name": "again", "settings": {"nfs.nconnect": 2}}], True)]
)
def test_sizes_that_are_compared_are_not_said_to_hide_a_difference(offline, arms, warned):
    sizes = [{"name": "size", "target": {"throughput_capacity": [128, 256]}}, *arms]
    keys = {"target": {"kind": "fsx-ontap", "throughput_capacity": 128}, "clients": {"instance_type": "c7i.8xlarge"}}
    outlook = offline(arms=sizes, workloads=[{"rw": "write", "bs": "1m", "numjobs": 16}], **keys)
    assert any(finding.code == "capped" for finding in outlook.findings) == warned
