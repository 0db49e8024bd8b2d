"""The process that prepares and times one trial of a command, and then ends every process that the trial started.

It reads a `ShellCommand` from standard input, and writes a `CommandReport`; both are in
`flipbench.core.formats.commands`. As a subreaper, it becomes the parent of any process that leaves its own.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import sys
import time

from flipbench_runner import Json, Stopped
from flipbench_runner.commands import cache, processes, traffic
from flipbench_runner.commands.shell import Shell, TrialFailed

_PR_SET_CHILD_SUBREAPER = 36
# What a command starts in the background is waited for, and timed, for this long.
_BACKGROUND_SECONDS = 2


def main() -> None:
    order = json.loads(sys.stdin.readline())
    cache.LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.chdir(order["folder"])
    own = {processes.STUDY_VARIABLE: order["study"], "FLIPBENCH_STUDY_DIR": order["study_dir"], "PWD": order["folder"]}
    shell = Shell({**os.environ, **order["env"], **own})
    report: Json = {"stage": "prepare", "started_at": time.time()}
    try:
        _run(order, shell, report)
    except Stopped:
        report["problem"] = "stopped"
    except TrialFailed as failure:
        report["problem"], report["detail"] = failure.args
    except OSError as error:
        report["problem"], report["detail"] = "io-error", error.strerror
    finally:
        shell.read_output()
        report.update(output=shell.output.decode(errors="replace"), ended_at=time.time())
        left = processes.end(processes.descendants)
        shell.reap()
    # Nobody is reading if flipbench was killed.
    with contextlib.suppress(OSError), open(1, "w", encoding="utf-8") as output:
        json.dump(report, output)
    sys.exit(bool(left))


def _run(order: Json, shell: Shell, report: Json) -> None:
    folder, descriptor = order["folder"], os.open(".", os.O_RDONLY)
    if order["prepare"]:
        shell.run(order["prepare"], order["time_limit_seconds"])
    report["stage"] = "command"
    servers = {process.key for process in processes.descendants()}
    with open(order["process_file"], "w", encoding="ascii") as file:
        file.write(" ".join(servers))
    # Times move in ticks, so this lets even the quickest change show.
    with contextlib.suppress(OSError):
        os.utime(descriptor, (time.time(), time.time() - 2))
    cache.write_back(descriptor)
    prepared = list(cache.entries(folder))
    report["prepared_entries"] = len(prepared) - 1
    report["prepared_bytes"], report["cached_bytes"] = cache.evict(prepared)
    shell.read_output()
    traffic_before, cpu_before = traffic.totals(folder), _cpu_seconds()

    report["started_at"] = time.time()
    report["run_seconds"] = _timed_run(order, shell, servers)
    began = time.perf_counter()
    cache.write_back(descriptor)
    report["flush_seconds"] = time.perf_counter() - began

    report["cpu_seconds"] = max(_cpu_seconds() - cpu_before, 0)
    if traffic_before and (after := traffic.totals(folder)):
        report["read_bytes"], report["written_bytes"] = (max(b - a, 0) for a, b in zip(traffic_before, after))
    known = set(map(_version, prepared))
    report["changed_folder"] = any(_version(entry) not in known for entry in cache.entries(folder))


def _timed_run(order: Json, shell: Shell, servers: set[str]) -> float:
    """Returns the seconds until the command, and all that it started, had ended. `servers` were there before it."""

    def in_background() -> list[processes.Process]:
        return [each for each in processes.descendants() if each.parent == os.getpid() and each.key not in servers]

    began = time.perf_counter()
    ended = shell.run(order["run"], order["time_limit_seconds"])
    if in_background():
        if not shell.wait(lambda: not in_background(), _BACKGROUND_SECONDS) and (left := in_background()):
            raise TrialFailed("left-running", left[0].name)
        ended = time.perf_counter()
    return ended - began


def _cpu_seconds() -> float:
    """Returns the CPU time of all the trial's processes so far, those that have ended and those that have not."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime + sum(process.cpu_seconds for process in processes.descendants())


def _version(entry: tuple[str, os.stat_result]) -> tuple[str, int, int, int]:
    path, status = entry
    return path, status.st_mtime_ns, status.st_ctime_ns, status.st_size


if __name__ == "__main__":
    main()
