"""Whole studies, night after night, through the real steps on made-up storage."""

import json
import sqlite3

import pytest

from flipbench import read_result
from tests.compatibility.test_a008cd2 import old_home  # noqa: F401
from tests.golden.made_up import BEGAN_AT, Figures, run_made_up
from tests.golden.studies import READS, steady


@pytest.fixture(autouse=True)
def no_html(monkeypatch):
    """Drawing each night's charts would take most of the time."""
    monkeypatch.setattr("flipbench.workflow.steps.report.render_html", lambda *_: "")


@pytest.fixture
def nights(home, data):
    """Runs so many more nights of one study on some storage, and returns their results."""
    home.mkdir(exist_ok=True)
    days = iter(range(1000))

    def run(count, storage, **keys):
        study = {"name": "nightly", "target": {"kind": "directory", "path": str(data)}, "workloads": [READS]}
        study |= {"trial": {"runtime": "15s"}, "stop": {"rounds": 2}} | keys
        return [
            read_result(run_made_up(study | {"seed": day}, storage, home, began_at=BEGAN_AT + day * 86400))
            for _, day in zip(range(count), days, strict=False)
        ]

    return run


def test_a_paced_workload_whose_latency_grows_eightfold_regresses(nights):
    paced = {"workloads": [READS | {"rate_iops": 500}]}
    nights(5, lambda trial: Figures(500, 200), **paced)
    _, second = nights(2, lambda trial: Figures(500, 1600), **paced)
    assert [(each.metric, round(each.change)) for each in second.regressions] == [("latency", 7)]
    assert second.gate == "fail"


@pytest.mark.slow
@pytest.mark.parametrize(("trial", "regresses"), [({}, True), ({"pause": "30s"}, False)])
def test_after_nights_of_a008cd2_a_drop_regresses_unless_the_pause_was_edited(old_home, trial, regresses):  # noqa: F811
    with sqlite3.connect(old_home / "state.sqlite") as database:
        (stored,) = database.execute("SELECT value FROM rows WHERE key = 'study' ORDER BY partition").fetchone()
    study = json.loads(stored)
    study["trial"] = study.get("trial", {}) | trial
    for night in (200, 201):
        bundle = run_made_up(study, steady(0, iops=6000), old_home, began_at=BEGAN_AT + night * 86400)
    assert bool(read_result(bundle).regressions) == regresses
