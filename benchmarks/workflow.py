"""The workflow on moto and a simulated clock: how long the SMB example takes, and what the largest study costs."""

import contextlib
import json
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.calibration import SMB_EFFECTS
from benchmarks.replay import Trace, recorded_traces
from flipbench.core.formats.trials import BlockSummary
from tests.doubles.aws import mocked_aws
from tests.doubles.fsx import FILE_SYSTEM
from tests.doubles.windows.agent import WindowsImage
from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import DELAYS, SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas, on_existing_volume

TASK_SECONDS = 0.5
WINDOWS_BOOT_SECONDS = 300
METRICS_LATE_SECONDS = 240
SEEDS = 8
_LAST_STEPS = ("remove_files", "server_metrics")
_CELLS = [(rw, bs) for rw in ("randwrite", "randread") for bs in ("4k", "16k", "64k", "256k", "1m")]


@contextlib.contextmanager
def _simulated(second_of_minute: float = 0) -> Iterator[Any]:
    began = time.time() // 60 * 60 + second_of_minute
    with (
        tempfile.TemporaryDirectory() as folder,
        mocked_aws() as aws,
        Cloud(aws, Path(folder), SimulatedAgent, Clock(lambda: began)).running() as cloud,
    ):
        aws.add(WindowsImage())
        yield cloud


def smb_example(seed: int, trace: Trace, runtime: str) -> str:
    """Returns the minutes to the last verdict and to the report, how many stayed undecided, and where the time went."""
    chance = random.Random(seed)
    trace_start, second_of_minute = chance.uniform(0, trace.seconds), chance.uniform(0, 60)
    with _simulated(second_of_minute) as cloud:
        began = cloud.clock.now()
        shift, usual = trace_start - began, trace.ios(0, trace.seconds) / trace.seconds
        metrics_until = [began - began % 60]
        steps: list[tuple[str, float]] = []

        def iops(options: dict[str, str], place: int) -> float:
            effect = SMB_EFFECTS[_CELLS.index((options["rw"], options["bs"]))]
            return float(1000 * (1 + effect * cloud.ontap.shares[-1]["encryption"]))

        def around(event: Any, run: Callable[[], Any]) -> Any:
            cloud.clock.advance(TASK_SECONDS)
            steps.append((event["step"], cloud.clock.now()))
            booting = cloud.clock.now() < began + WINDOWS_BOOT_SECONDS
            cloud.ssm.silent = {instance["InstanceId"] for instance in cloud.ec2.instances() if booting}
            while (
                event["step"] == "server_metrics" and metrics_until[0] + 60 + METRICS_LATE_SECONDS < cloud.clock.now()
            ):
                _put_minute(cloud, metrics_until[0])
                metrics_until[0] += 60
            return run()

        cloud.agent.iops, cloud.around = iops, around
        cloud.agent.speed = lambda start, end: trace.ios(start + shift, end + shift) / (end - start) / usual
        result = cloud.run(on_existing_volume("smb-encryption") | {"seed": seed, "trial": {"runtime": runtime}})
        assert result.status == "completed", result.cause
        blocks = cloud.bundle(result.id).evidence().blocks
        last_counted = max(trial.ended_at for block in blocks if block.counts for trial in block.trials)
        verdicts, report = (last_counted + DELAYS["upload"] - began) / 60, (cloud.clock.now() - began) / 60
        undecided = sum(comparison.verdict == "undecided" for comparison in result.comparisons)
        parts = _where_the_time_went(began, steps, blocks)
        return (
            f"verdicts in {verdicts:.1f} min, report in {report:.1f} min, {undecided} undecided, "
            f"{max(block.round for block in blocks if block.counts)} rounds, {len(blocks)} commands\n  "
            + "; ".join(f"{name} {seconds / 60:.1f}" for name, seconds in parts.items())
        )


def _where_the_time_went(began: float, steps: list[tuple[str, float]], blocks: list[BlockSummary]) -> dict[str, float]:
    """Returns the study's seconds by what they were spent on. `steps` has each step's time; each block is a command."""
    sent = [at for step, at in steps if step == "measure"]
    removing_at, fetching_at = (next(at for step, at in steps if step == name) for name in _LAST_STEPS)
    parts: dict[str, float] = defaultdict(float, boot=sent[0] - began)
    for block, sent_at, next_at in zip(blocks, sent, [*sent[1:], removing_at], strict=True):
        if block.kind == "prepare":
            parts["files"] += next_at - sent_at
        elif block.kind == "diagnose":
            parts["diagnosis"] += next_at - sent_at
        else:
            ready_at, ended_at = sent_at + DELAYS["delivery"] + DELAYS["connect"], block.trials[-1].ended_at
            kind = "further pilot" if block.kind == "pilot" and block.round > 1 else block.kind
            parts[f"{kind} trials"] += ended_at - ready_at
            parts["delivering, connecting and uploading"] += ready_at - sent_at + DELAYS["upload"]
            parts["polls, steps and flips"] += next_at - ended_at - DELAYS["upload"]
    parts["clean-up"] = fetching_at - removing_at
    parts["CloudWatch"] = steps[-1][1] - fetching_at
    return parts


def _put_minute(cloud: Any, minute: float) -> None:
    point = {
        "Value": 50,
        "Timestamp": datetime.fromtimestamp(minute, UTC),
        "Dimensions": [{"Name": "FileSystemId", "Value": FILE_SYSTEM}],
    }
    points = [point | {"MetricName": name} for name in ("CPUUtilization", "DataReadOperations")]
    cloud.aws.client("cloudwatch").put_metric_data(Namespace="AWS/FSx", MetricData=points)


def largest_study() -> None:
    """249 blocks and 19,840 trials: at both limits at once."""
    with _simulated() as cloud:
        seconds: dict[str, list[float]] = {}
        payloads: list[int] = []

        def around(event: Any, run: Callable[[], Any]) -> Any:
            cloud.aws.calls.clear()
            began = time.process_time()
            answer = run()
            if not answer["wait"] or event["step"] == "measure":
                seconds.setdefault(event["step"], []).append(time.process_time() - began)
            payloads.extend(len(json.dumps(payload)) for payload in (event, answer))
            return answer

        cloud.around = around
        workloads = [{"rw": "randread", "size": [f"{size}m" for size in range(1, 81)]}]
        # Arms that flip have a command for each round, and so the most commands.
        arms = [{"name": "a", "settings": {"nfs.nconnect": 1}}, {"name": "b", "settings": {"nfs.nconnect": 2}}]
        stop = {"rounds": 124, "max_cost_usd": 10_000}
        result = cloud.run(on_a_nas(arms=arms, workloads=workloads, trial={}, stop=stop))
        trials = sum(measurement.trials for measurement in result.measurements)
        print(f"Largest study: {result.status}, {trials:,} trials, {len(cloud.history(result.id)):,} history events")
        print(f"  largest payload: {max(payloads):,} bytes; report step: {seconds['report'][0]:.1f} s of CPU")
        for step in ("next_block", "apply", "measure", "collect"):
            early, late = median(seconds[step][1:41]), median(seconds[step][-41:-1])
            print(f"  {step}: {early * 1000:.0f} ms of CPU in the first 40 blocks, {late * 1000:.0f} ms in the last 40")


def main() -> None:
    print(
        f"Delays in seconds: {DELAYS}, {TASK_SECONDS} a task, "
        f"boot {WINDOWS_BOOT_SECONDS}, metrics {METRICS_LATE_SECONDS}"
    )
    traces = recorded_traces()
    trace = traces["quiet-read"].scaled_to(0.01, 15) if "quiet-read" in traces else Trace.white(0.01 * 15**0.5)
    print(f"Noise: {'quiet-read' if 'quiet-read' in traces else 'white'}, scaled to 1% in 15 s")
    for seed in range(SEEDS):
        print(f"SMB example, seed {seed}, 15 s trials: {smb_example(seed, trace, '15s')}")
        print(f"SMB example, seed {seed}, auto: {smb_example(seed, trace, 'auto')}", flush=True)
    largest_study()


if __name__ == "__main__":
    main()
