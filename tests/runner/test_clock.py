"""Clients whose clocks disagree with AWS's. A loopback server tells the time, as S3 does in a refusal."""

import json
import threading
import time

import pytest

from flipbench.core.formats.tasks import TrialReport
from flipbench.core.measure.trial import summarize_trial
from flipbench.workflow.engines.cloud.fleets import clock_url
from flipbench_runner.clock import Clock
from flipbench_runner.task import run_task
from tests.doubles.time_server import time_server
from tests.runner.orders import task, trial


@pytest.fixture
def server():
    with time_server() as url:
        yield url


def run(folder, url, start_at=None):
    (folder / "data").mkdir()
    (folder / "work").mkdir()
    order = task(folder / "data", clock_url=url, trials=[trial(start_at=start_at)])
    order["mounts"]["i-2"] = order["mounts"]["i-1"]
    run_task(order, "i-1", folder / "work", threading.Event(), {})
    results = folder / "work" / "task-1"
    report = TrialReport(**json.loads((results / "trial-000.run.json").read_text()))
    return report, (results / "trial-000.json").read_text()


@pytest.mark.parametrize("ahead", [60, -3600, 4])
def test_the_offset_is_found(server, ahead):
    assert Clock(f"{server}/{ahead}").offset_seconds == pytest.approx(-ahead, abs=0.75)


@pytest.mark.parametrize("stale", [0, 0.6, 1])
def test_a_right_clock_is_left_alone_even_if_the_servers_dates_are_late(server, stale):
    clock = Clock(f"{server}/{-stale}")
    assert (clock.offset_seconds, clock.error) == (0, None)


def test_a_client_whose_clock_is_behind_starts_at_the_agreed_time_and_the_trial_says_so(server, tmp_path):
    # By its own clock the start is an hour away, which the test's time limit would not allow.
    agreed = time.time() + 3600
    report, output = run(tmp_path, f"{server}/3600", start_at=agreed)

    summary = summarize_trial("t", "w", "a", 1, None, [(report, output)])

    assert agreed <= report.started_at < agreed + 60
    assert summary.failure is None
    assert [finding.code for finding in summary.findings] == ["clock-off"]
    assert "behind AWS's" in summary.findings[0].message


def test_clients_are_not_added_up_if_a_clock_could_not_be_checked(server, tmp_path):
    ran = run(tmp_path, f"{server}/none")
    assert summarize_trial("t", "w", "a", 1, None, [ran, ran]).failure.code == "clock-off"
    assert summarize_trial("t", "w", "a", 1, None, [ran]).failure is None


def test_clients_are_sent_to_the_buckets_own_address_without_a_signature(aws):
    assert clock_url("results") == "https://results.s3.amazonaws.com/"
