import pytest

from flipbench.workflow.engines.cloud.expressions import parse_expression, parse_time_zone
from tests.api.front import STUDY, Front


@pytest.fixture
def put(aws, monkeypatch):
    front = Front(aws, monkeypatch)
    return lambda text: front.request("PUT", "/schedules/nightly", {"expression": text, "study": STUDY})


def test_schedulers_own_forms_pass_unchanged(put):
    for text in [
        "cron(0 2 * * ? *)",
        "cron(0/15 8-17 ? * MON-FRI *)",
        "cron(15 10 ? * 6L 2030-2032)",
        "cron(0 0 ? JAN,JUL 3#2 *)",
        "cron(0 0 3W * ? *)",
        "cron(*/5 20-2 L * ? *)",
        "rate(1 day)",
        "rate(90 minutes)",
    ]:
        assert put(text)[1]["expression"] == text


def test_case_spaces_and_plurals_are_put_right():
    assert parse_expression(" Rate (2  Hour) ") == "rate(2 hours)"
    assert parse_expression("CRON( 0 2 ? * mon * )") == "cron(0 2 ? * MON *)"
    assert parse_time_zone("asia/tokyo") == "Asia/Tokyo"


@pytest.mark.parametrize("text", ["0 2 * * *", "at(2030-01-01T00:00:00)"])
def test_only_a_cron_or_a_rate_is_sent(text):
    with pytest.raises(ValueError, match="not a cron or rate"):
        parse_expression(text)


def test_what_scheduler_refuses_is_a_bad_request_with_an_example(put):
    for text in [
        "cron(0 2 * * *)",
        "cron(0 2 * * * *)",
        "cron(0 2 ? * ? *)",
        "cron(60 2 * * ? *)",
        "cron(0 24 * * ? *)",
        "cron(0/0 2 * * ? *)",
        "cron(0 2 ? * 0 *)",
        "cron(0 2 ? * 3#1,6#3 *)",
        "cron(0 2 32W * ? *)",
        "cron(0 2 1 MON ? *)",
        f"cron({'0,' * 200}0 2 * * ? *)",
        "rate(0 days)",
        "rate(30 seconds)",
    ]:
        status, problem = put(text)
        assert (status, problem["errors"][0]["field"]) == (400, "expression"), text
        assert "Scheduler refused it" in problem["detail"]
        assert "like cron(0 2 * * ? *)" in problem["detail"]


@pytest.mark.parametrize(("name", "said"), [("Asia/Tokio", "Did you mean 'Asia/Tokyo'"), ("+09:00", "IANA")])
def test_an_unknown_time_zone_gets_a_fix(name, said):
    with pytest.raises(ValueError, match=said):
        parse_time_zone(name)
