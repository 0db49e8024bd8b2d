"""An SSM agent that runs nothing: it makes up what the runner would hand in, when it would, on the test's clock.

It is for what real fio cannot show here: a hundred clients, and studies that take hours.
"""

import json
import re

from flipbench.core import units
from flipbench_runner.task import seconds_to_start
from tests.doubles.memory import MemoryDynamoDb, MemoryS3
from tests.workflow.engines.cloud.direct_agent import fetch_task, hand_in

# Seconds that a client takes for each part of a task.
DELAYS = {"delivery": 3, "connect": 12, "fio start": 0.3, "upload": 3}
PREPARING_BYTES_PER_SECOND = 128 * units.MIB


class SimulatedAgent:
    def __init__(self, cloud, folder):
        self.cloud = cloud
        self.on_connect = lambda node, mount: None
        # One job's I/Os a second, given its options and its client's place.
        self.iops = lambda options, place: 1000
        # What multiplies that between two moments.
        self.speed = lambda start, end: 1
        # What a connection reports besides the settings that it was given.
        self.live = lambda task, mount: {}
        self._running = []
        cloud.aws.add(MemoryDynamoDb())
        cloud.aws.add(MemoryS3())

    def start(self, invocation):
        task = fetch_task(self.cloud, invocation)
        self.on_connect(invocation.node, task["mounts"][invocation.node][0])
        at = self.cloud.clock.now() + DELAYS["delivery"] + DELAYS["connect"]
        at += 0 if task["trials"] else task["space_bytes"] / PREPARING_BYTES_PER_SECOND
        live = task["settings"] | (
            self.live(task, task["mounts"][invocation.node][0]) if task["action"] == "run" else {}
        )
        report = {"status": "finished", "ready_at": at, "before": live, "after": live}
        files = {"report.json": report}
        for trial in task["trials"]:
            options = dict(re.findall(r"(\w+)=(.*)", trial["job"])) | {"job file": trial["job"]}
            began = at + (seconds_to_start(trial, at) if trial["start_at"] else trial["pause_seconds"])
            start, runtime = (
                began + DELAYS["fio start"] + trial["ramp_seconds"],
                units.parse_seconds(options["runtime"]),
            )
            at = start + runtime
            iops = self.iops(options, list(task["mounts"]).index(invocation.node))
            job = _job(options, iops * self.speed(start, at))
            run = {"exit_code": 0, "started_at": began, "ended_at": at}
            files[f"{trial['name']}.json"] = {"jobs": [job] * trial["job"].count("[job")}
            files[f"{trial['name']}.run.json"] = run
        self._running.append((at + DELAYS["upload"], invocation, files))

    def finish(self):
        now = self.cloud.clock.now()
        due, self._running = [e for e in self._running if e[0] <= now], [e for e in self._running if e[0] > now]
        for _, invocation, files in due:
            hand_in(self.cloud, invocation, {name: json.dumps(document) for name, document in files.items()})

    def close(self):
        pass

    def data_files(self):
        return []


def _job(options, iops):
    seconds, latency_ns = units.parse_seconds(options["runtime"]), round(1e9 / iops)
    ios, idle = round(iops * seconds), {"total_ios": 0, "lat_ns": {"mean": 0}}
    busy = {
        "total_ios": ios,
        "io_bytes": ios * units.parse_size(options["bs"]),
        "runtime": seconds * 1000,
        "lat_ns": {"mean": latency_ns},
        "clat_ns": {"bins": {latency_ns: ios}},
    }
    sides = {"read": idle, "write": idle, "trim": idle, options["rw"].removeprefix("rand"): busy}
    return sides | {
        "error": 0,
        "usr_cpu": 1,
        "sys_cpu": 4,
        "sync": {"lat_ns": {"mean": 0, "N": 0}},
        "iodepth_level": {"1": 100},
    }
