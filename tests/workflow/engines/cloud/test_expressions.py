import pytest

from flipbench.workflow.engines.cloud.expressions import parse_expression, parse_time_zone


@pytest.mark.parametrize(
    "text",
    [
        "cron(0 2 * * ? *)",
        "cron(0/15 8-17 ? * MON-FRI *)",
        "cron(15 10 ? * 6L 2030-2032)",
        "cron(0 0 ? JAN,JUL 3#2 *)",
        "cron(0 0 3W * ? *)",
        "cron(*/5 20-2 L * ? *)",
        "rate(1 day)",
        "rate(90 minutes)",
    ],
)
def test_schedulers_own_forms_pass_unchanged(text):
    assert parse_expression(text) == text


def test_case_spaces_and_plurals_are_put_right():
    assert parse_expression(" Rate (2  Hour) ") == "rate(2 hours)"
    assert parse_expression("CRON( 0 2 ? * mon * )") == "cron(0 2 ? * MON *)"
    assert parse_time_zone("asia/tokyo") == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("0 2 * * *", "not a cron or rate"),
        ("at(2030-01-01T00:00:00)", "not a cron or rate"),
        ("cron(0 2 * * *)", "six fields"),
        ("cron(0 2 * * * *)", "Exactly one"),
        ("cron(0 2 ? * ? *)", "Exactly one"),
        ("cron(60 2 * * ? *)", "minutes"),
        ("cron(0 24 * * ? *)", "hours"),
        ("cron(0/0 2 * * ? *)", "minutes"),
        ("cron(0 2 ? * 0 *)", "day of the week"),
        ("cron(0 2 ? * 3#1,6#3 *)", "day of the week"),
        ("cron(0 2 32W * ? *)", "day of the month"),
        ("cron(0 2 1 MON ? *)", "JAN to DEC"),
        ("rate(0 days)", "from 1 up"),
        ("rate(30 seconds)", "minutes, hours or days"),
    ],
)
def test_a_bad_expression_says_which_part(text, said):
    with pytest.raises(ValueError, match=said):
        parse_expression(text)


@pytest.mark.parametrize(("name", "said"), [("Asia/Tokio", "Did you mean 'Asia/Tokyo'"), ("+09:00", "IANA")])
def test_an_unknown_time_zone_gets_a_fix(name, said):
    with pytest.raises(ValueError, match=said):
        parse_time_zone(name)
