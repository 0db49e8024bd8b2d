"""How long `flipbench plan` takes, in a new process, for studies at and past the limits."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_TARGET_SECONDS = 3


def _study(workloads: int, entries: int, **options: object) -> dict[str, object]:
    """Returns a study of 16 arms that all differ, with `entries` kinds of job in each workload."""
    jobs = [{"bs": f"{4 * number}k"} for number in range(1, entries + 1)]
    return {
        "name": "large",
        "target": {"kind": "directory", "path": tempfile.gettempdir()},
        "arms": [{"name": f"arm{number}", "fio": {"thinktime": number}} for number in range(1, 17)],
        "workloads": [
            {"rw": "randread", "size": [f"{64 * n}k" for n in range(2, workloads + 2)], "jobs": jobs} | options
        ],
        "stop": {"rounds": 1},
    }


_CASES = {
    "16 arms × 500 workloads × 20 entries": _study(500, 20),
    "16 × 31 × 20": _study(31, 20),
    "16 × 500 × 1, 200 jobs each": _study(500, 1, numjobs=200),
    "16 × 500 × 1, 1,024 jobs each": _study(500, 1, numjobs=1024),
    "16 × 208 × 3, rounds left open": _study(208, 3) | {"stop": {}},
    "16 × 208 × 3, runtime: auto": _study(208, 3) | {"stop": {}, "trial": {"runtime": "auto"}},
    "16 × 500 × 1, runtime: auto": _study(500, 1) | {"stop": {}, "trial": {"runtime": "auto"}},
}


def main() -> None:
    print(f"{'study':40} {'answer':8} {'CPU s':>6}   (target: {_TARGET_SECONDS})")
    for name, study in _CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "study.json")).write_text(json.dumps(study))
            before = os.times()
            done = subprocess.run([sys.executable, "-m", "flipbench", "plan", file], capture_output=True, text=True)
            cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])
        assert done.returncode == 0 or "limit" in done.stderr, done.stderr
        print(f"{name:40} {'refused' if done.returncode else 'planned':8} {cpu_seconds:6.2f}", flush=True)


if __name__ == "__main__":
    main()
