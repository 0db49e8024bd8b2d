"""Runs a study through the real steps, with made-up fio output and a clock that only the trials and waits move.

It stands in for the runner alone, so it knows nothing of how trials are scheduled or judged.
"""

import configparser
import dataclasses
import json
import math
import random
import re
from typing import NamedTuple
from unittest import mock

from flipbench.core import units
from flipbench.core.fio import pacing
from flipbench.core.formats.inventory import ClientMachine
from flipbench.core.study.model import Study
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.engines.local.loop import Loop
from flipbench.workflow.steps.ending import request_cancel

BEGAN_AT = 1_790_000_040
_MACHINE = {"host": "fixture", "os": "Linux 6.1.0", "cpus": 8, "fio_version": "3.33"}
_FIO_START_SECONDS = 0.3
# The shape of every trial's latency: a share of its I/Os, and their latency as a multiple of the mean.
_LATENCIES = [(0.3, 0.7), (0.4, 0.9), (0.22, 1.2), (0.06, 1.6), (0.015, 2.5), (0.0045, 4), (0.0005, 8)]


class Trial(NamedTuple):
    """What the storage is asked to do."""

    # The fio options of this trial, and of the one before it.
    options: dict
    options_before: dict
    # The rate that fio is told to keep to, over all jobs.
    offered_iops: float | None
    # How many trials came before it.
    number: int
    # Seeded for the study.
    chance: random.Random


class Figures(NamedTuple):
    """What the storage does. Without a latency, the trial's I/Os are always in flight."""

    iops: float
    latency_us: float | None = None
    errno: int = 0


def run_made_up(document, storage, home, *, out=None, began_at=BEGAN_AT, cancel_after_trials=math.inf):
    """Runs a local study in which `storage(Trial)` gives each trial's Figures, and returns its bundle's folder."""
    engine, client = Engine(home), _Client(storage, random.Random(document["seed"]), began_at)
    with mock.patch("time.time", lambda: began_at):
        study_id = engine.submit(Study.parse(document), out)

    def cancel_if_due():
        if client.trials_run >= cancel_after_trials:
            engine.index.update(study_id, request_cancel)

    world = dataclasses.replace(engine.world(), fleets=client, now=lambda: client.now)
    errors = Loop(world, study_id, client.wait, lambda: None, cancel_if_due).run()
    assert errors == []
    return engine.index.get(study_id).bundle


class _Client:
    """The `Fleets` of one machine, on which a task is over as soon as it is sent."""

    def __init__(self, storage, chance, now):
        self.now, self.trials_run = float(now), 0
        self._storage, self._chance, self._options, self._files = storage, chance, {}, {}
        self._just_sent = False

    def wait(self, seconds):
        # The first wait after a task is for that task, whose time has already passed.
        if not self._just_sent:
            self.now += seconds
        self._just_sent = False

    def send(self, task, spec):
        mounted = {"filesystem": "xfs"}
        report = {"status": "finished", "machine": _MACHINE, "ready_at": self.now, "before": mounted, "after": mounted}
        self._files, self._just_sent = {"report.json": report}, True
        for order in task.trials:
            self._files[f"{order.name}.json"], self._files[f"{order.name}.run.json"] = self._run(order)
        return []

    def _run(self, order):
        """Returns a trial's fio output, and the runner's report of it."""
        options, jobs = dict(re.findall(r"(\w+)=(.*)", order.job)), order.job.count("[job")
        # A capacity's jobs differ in their runtimes, of which the first is the trial's.
        if first := re.search(r"\[job0\][^[]*runtime=(.*)", order.job):
            options["runtime"] = first[1]
        trial = Trial(options, self._options, offered_iops(order.job), self.trials_run, self._chance)
        figures, seconds = self._storage(trial), units.parse_seconds(options["runtime"])
        began = max(self.now + order.pause_seconds, order.start_at or 0)
        self.now = began + _FIO_START_SECONDS + order.ramp_seconds + seconds
        self._options, self.trials_run = options, self.trials_run + 1
        steps = round(seconds)
        run = {
            "exit_code": 1 if figures.errno else 0,
            "started_at": began,
            "ended_at": self.now,
            "bytes_per_second": [round(figures.iops * units.parse_size(options["bs"]))] * steps,
        }
        return {"fio version": "fio-3.33", "jobs": [_job(options, figures, jobs, seconds)] * jobs}, run

    def results(self, study, task, client):
        return {name: json.dumps(document).encode() for name, document in self._files.items()}

    def launch(self, study, spec, fleet, near, until):
        fleet.clients = [ClientMachine(id="local")]
        return True

    def finished(self, study, command):
        self._just_sent = False
        return True

    def leases(self, spec):
        return []

    def lead_seconds(self, spec):
        return 0

    def lost(self, clients):
        return []

    def terminate(self, study, known):
        return True


def offered_iops(job_file):
    """Returns the rate of all of a job file's measured jobs together, or None if they have none."""
    parser = configparser.ConfigParser(default_section="global", interpolation=None)
    parser.read_string(job_file)
    return sum(max(pacing.offered_iops(parser[name])) for name in parser.sections() if name.startswith("job")) or None


def _job(options, figures, jobs, seconds):
    """Returns one job's share of the figures, as fio's JSON has it."""
    depth, ios = int(options.get("iodepth", 1)), round(figures.iops / jobs * seconds)
    latency_ns = (figures.latency_us or 1e6 * depth * jobs / figures.iops) * 1000
    bins = {round(latency_ns * multiple): round(ios * share) for share, multiple in _LATENCIES}
    busy = {
        "total_ios": ios,
        "io_bytes": ios * units.parse_size(options["bs"]),
        "runtime": round(seconds * 1000),
        "lat_ns": {"mean": round(latency_ns)},
        "clat_ns": {"bins": {latency: count for latency, count in bins.items() if count}},
    }
    idle = {"total_ios": 0, "lat_ns": {"mean": 0}}
    return {"read": idle, "write": idle, "trim": idle, options["rw"].removeprefix("rand"): busy} | {
        "error": figures.errno,
        "usr_cpu": 1,
        "sys_cpu": 4,
        "sync": {"lat_ns": {"mean": 0, "N": 0}},
        "iodepth_level": {str(depth): 100},
    }
