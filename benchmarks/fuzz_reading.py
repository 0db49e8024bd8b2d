"""Damages fio output and job files at random for a bounded time. Reading them must neither crash nor crawl.

python -m benchmarks.fuzz_reading [--seconds 60] [--seed 0] [MORE_SAMPLES...]
"""

import argparse
import contextlib
import random
import re
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.reading import FORMATS, real_output
from flipbench.core.errors import BadInput
from flipbench.core.fio.job_file import parse_job_file
from flipbench.core.study.job_workloads import Surroundings, translate
from flipbench.results.imported.inspection import inspect_run
from flipbench.results.imported.result import compare
from flipbench.results.imported.runs import read_output
from flipbench.results.imported.sides import Side
from flipbench.results.imported.terminal import render_run

_JOB_FILE = b"[global]\nbs=4k\nsize=(2*$pagesize)\nruntime=5\n[a]\nfilesize=1m\nnrfiles=2\n[b]\nstonewall\nrate=1m,2m\n"
_VALUES = [
    b"",
    b"0",
    b"1",
    b"-1",
    b"0.0000001",
    b"1e308",
    b"nan",
    b"null",
    b"[]",
    b"{}",
    b'"x"',
    b"9" * 19,
    b"9" * 5000,
]
_VALUES += [b"\\ud800", "٣²".encode(), b"\0", b"\n", b"${", b"(", b"+"]
_SLOW_SECONDS = 1


def _damaged(sample: bytes, other: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.choice((1, 1, 2, 5, 20))):
        start = chance.randrange(len(sample) + 1)
        end = start + chance.choice((1, 10, 100, 2000))
        word = re.compile(chance.choice((rb"\d[\d.]*", rb"[A-Za-z_]+", rb"[^\n]+\n"))).search(sample, start)
        kind = chance.random()
        if kind < 0.7 and word:
            start, end, middle = word.start(), word.end(), chance.choice(_VALUES)
        elif kind < 0.8:
            middle = sample[start:end][:100] * chance.choice((0, 2, 500))
        elif kind < 0.95:
            middle = other[chance.randrange(len(other) + 1) :][:3000]
        else:
            end, middle = len(sample), b""
        sample = sample[:start] + middle + sample[end:]
    return sample


def _read(content: bytes, original: bytes) -> None:
    sides = [Side("a", "a"), Side("b", "b")]
    output = read_output(content)
    assert output.runs or output.faults, "dropped in silence"
    for run in output.runs:
        inspected = inspect_run("file", run)
        render_run(inspected).encode()
        inspected.model_dump_json()
    sides[0].add("file", output)
    sides[1].add("file", read_output(original))
    compare(sides, frozenset()).result.model_dump_json()
    with contextlib.suppress(BadInput):
        sections = parse_job_file("file", content.decode(errors="replace"), lambda _, name: (name, ""))
        translate(sections, None, Surroundings({"$pagesize": "4096"}, ["linux"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("samples", nargs="*", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        samples = [_JOB_FILE, *(real_output(Path(scratch), form, "--numjobs=2") for form in FORMATS)]
    samples += [path.read_bytes() for path in arguments.samples]
    chance, deadline, cases = random.Random(arguments.seed), time.monotonic() + arguments.seconds, 0
    found: dict[str, bytes] = {}
    while time.monotonic() < deadline:
        original, other = chance.choices(samples, k=2)
        content, started = _damaged(original, other, chance), time.process_time()
        cases += 1
        try:
            _read(content, original)
        except Exception as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame[0]]
            found.setdefault(f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}", content)
        if time.process_time() - started > _SLOW_SECONDS:
            found[f"case {cases} was slow"] = content
    print(f"{cases:,} cases, {len(found)} faults")
    for fault, content in found.items():
        with tempfile.NamedTemporaryFile(prefix="fuzz-", delete=False) as file:
            file.write(content)
        print(f"{fault}: {file.name}")
    if found:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
