"""`flipbench run FOLDER FOLDER` at its default length: on recorded noise, and with real fio on test storage."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from benchmarks.laws import checks
from benchmarks.replay import Trace, recorded_traces, replay, steady
from flipbench.core.planning.build import make_plan
from flipbench.core.planning.plan import Plan
from flipbench.loading.devices import Backing
from flipbench.loading.folder_study import quick_study
from flipbench.loading.folders import LocalFolder
from flipbench.results.bundle.bundles import open_bundle
from tests.doubles.storage import KnownStorage


def default_plan(*paths: str) -> Plan:
    """Returns the default plan for these folders, with every workload judged on IOPS, which is all that a trace has."""
    plan = make_plan(quick_study([LocalFolder(path, None, Backing(), 2**40, True) for path in paths], None))
    for workload in plan.workloads:
        workload.metric = "iops"
    return plan


def noise(studies: int) -> None:
    traces = recorded_traces() | {"wandering": Trace.wandering(0.1, memory_seconds=10)}
    print(f"{studies} studies a case: equal folders called different; twofold changes called worse; mean seconds")
    for name, other in (("one file system", "/"), ("separate storage", "/dev")):
        plan, separate = default_plan("/", other), other != "/"
        for trace_name, trace in traces.items():
            equal, halved = (
                [replay(plan, seed, trace, steady(change)(), separate=separate) for seed in range(studies)]
                for change in (0, -0.5)
            )
            false = fmean(any(c.verdict in ("better", "worse") for c in study.comparisons) for study in equal)
            found = fmean(c.verdict == "worse" for study in halved for c in study.comparisons)
            seconds = fmean(study.seconds for study in halved)
            print(f"  {name:18}{trace_name:12}{false:6.1%} {found:6.1%} {seconds:5.0f}", flush=True)


def planted(factor: int) -> list[str]:
    """Runs the command on two folders, of which the second is `factor` times as slow. Returns what breaks a law."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        storage, out = KnownStorage(Path(name) / "storage"), Path(name) / "bundle"
        folders = [
            storage.folder(label, service_ms=2 * times, sync_ms=3 * times, trial_noise=0.02)
            for label, times in (("a", 1), ("b", factor))
        ]
        command = [sys.executable, "-m", "flipbench", "run", *map(str, folders), "--out", str(out), "--json"]
        began, env = time.monotonic(), os.environ | storage.env | {"FLIPBENCH_HOME": f"{name}/home"}
        printed = json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
        verdicts = [f"{c['workload']} {c['verdict']} {c['change']:+.1%}" for c in printed["comparisons"]]
        print(f"  {factor} times as slow, in {time.monotonic() - began:.0f} s: {', '.join(verdicts)}", flush=True)
        bundle = open_bundle(out)
        result = bundle.result()
        allowed = ("same", "undecided") if factor == 1 else ("worse",)
        broken = [f"{c.workload} is {c.verdict}" for c in result.comparisons if c.verdict not in allowed]
        return [*broken, *checks.swapping_inverts(result, bundle), *checks.everything_agrees(result, bundle)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--only", choices=("noise", "planted"))
    given = parser.parse_args()
    if given.only != "planted":
        noise(given.studies)
    if given.only != "noise":
        print("Real fio on test storage")
        with ThreadPoolExecutor() as pool:
            broken = [line for lines in pool.map(planted, (1, 2)) for line in lines]
        sys.exit("\n".join(broken) or 0)


if __name__ == "__main__":
    main()
