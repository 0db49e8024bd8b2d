"""Starts fio, and makes sure that it ends."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from flipbench_runner import Json, RunnerError, Stopped
from flipbench_runner.clock import Clock

_WATCH_SECONDS = 0.2
_LOG_MS = 1000
_PID_FILE = "fio.pid"
_MAX_OPEN_ON_MACOS = 10_240
_OFFSETS = re.compile(r"^offset=(\d+(?:\|\d+)+)$", re.MULTILINE)


def executable() -> str:
    # On Windows, the SSM agent's PATH does not learn of new programs.
    installed = os.path.join(os.environ.get("PROGRAMFILES", ""), "fio", "fio.exe")
    found = shutil.which("fio") or (installed if sys.platform == "win32" and os.path.exists(installed) else None)
    if found is None:
        raise RunnerError("fio is not on PATH. Install it on the client.")
    return os.path.abspath(found)


def for_client(job: str, place: int) -> str:
    """Returns a job file with this client's own offset, wherever it lists one for each client."""
    return _OFFSETS.sub(lambda listed: f"offset={listed[1].split('|')[place]}", job)


class Fio:
    def __init__(self, work: Path, results: Path, stop: threading.Event) -> None:
        self.work, self.results, self.stop = work, results, stop
        self.clock = Clock(None)

    def run(
        self,
        name: str,
        job: str,
        seed: int,
        folder: Path,
        timeout_seconds: float,
        after_ramp: tuple[float, Callable[[], None]] | None = None,
        each_step: Callable[[], None] | None = None,
    ) -> Json:
        """Runs a job inside `folder`, and leaves `NAME.fio` and `NAME.json` among the results."""
        job_file = self.results / f"{name}.fio"
        job_file.write_text(job.replace("[global]\n", f"[global]\nrandseed={seed}\n", 1), encoding="ascii")
        logs = self.results / "logs"
        logs.mkdir(exist_ok=True)
        # fio reads the clock through the kernel anyway; this spares it calibrating its own at each start.
        clock = [] if sys.platform == "win32" else ["--clocksource=clock_gettime"]
        command = [executable(), "--output-format=json+", "--eta=never", *clock, f"--log_avg_msec={_LOG_MS}"]
        ended, timed_out = threading.Event(), threading.Event()
        with open(self.results / f"{name}.json", "wb") as output:
            started_at = self.clock.now()
            process = subprocess.Popen(
                [*command, f"--write_bw_log={logs / 'job'}", str(job_file)],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                # Ctrl-C is for flipbench to handle.
                start_new_session=True,
            )
        watch = (process, ended, timed_out, timeout_seconds, after_ramp, each_step)
        threading.Thread(target=self._watch, args=watch, daemon=True).start()
        with contextlib.suppress(OSError):
            (self.work / _PID_FILE).write_text(f"{process.pid}\n{job_file}", encoding="utf-8")
        stderr = process.communicate()[1]
        ended_at = self.clock.now()
        ended.set()
        (self.work / _PID_FILE).unlink(missing_ok=True)
        per_second = _bytes_per_second(logs, ramps=job.count("\n[ramp"))
        shutil.rmtree(logs, ignore_errors=True)
        if self.stop.is_set() and process.returncode:
            raise Stopped
        return {
            "exit_code": process.returncode,
            "timed_out": timed_out.is_set(),
            "stderr": stderr[:2000].decode(errors="replace"),
            "started_at": started_at,
            "ended_at": ended_at,
            "bytes_per_second": per_second,
        }

    def _watch(
        self,
        process: subprocess.Popen[bytes],
        ended: threading.Event,
        timed_out: threading.Event,
        timeout_seconds: float,
        after_ramp: tuple[float, Callable[[], None]] | None,
        each_step: Callable[[], None] | None,
    ) -> None:
        began = time.monotonic()
        while not ended.wait(_WATCH_SECONDS):
            elapsed = time.monotonic() - began
            if each_step:
                each_step()
            if after_ramp and elapsed >= after_ramp[0]:
                after_ramp[1]()
                after_ramp = None
            if elapsed > timeout_seconds:
                timed_out.set()
            if timed_out.is_set() or self.stop.is_set():
                process.kill()


def allow_open_files() -> None:
    """Raises the limit on open files as far as it goes.

    fio inherits the limit, often 1,024, and all its jobs share it, as they are threads.
    """
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        # macOS calls the hard limit infinite, and refuses more than its own.
        with contextlib.suppress(ValueError, OSError):
            most = max(soft, _MAX_OPEN_ON_MACOS) if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def end_orphan(work: Path) -> None:
    """Ends the fio of a runner that was killed. Its id may have been reused, so the job file must match."""
    try:
        pid, job_file = (work / _PID_FILE).read_text(encoding="utf-8").split("\n", 1)
    except (OSError, ValueError):
        return
    for _ in range(20):
        if job_file not in _command_line(int(pid)):
            break
        with contextlib.suppress(OSError):
            os.kill(int(pid), getattr(signal, "SIGKILL", signal.SIGTERM))
        time.sleep(0.05)
    (work / _PID_FILE).unlink(missing_ok=True)


def _command_line(pid: int) -> str:
    if os.path.isdir("/proc/self"):
        try:
            return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes())
        except OSError:
            return ""
    query = f"(Get-CimInstance Win32_Process -Filter 'ProcessId = {pid}').CommandLine"
    windows = ["powershell.exe", "-NoProfile", "-Command", query]
    command = windows if sys.platform == "win32" else ["ps", "-ww", "-o", "command=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def _bytes_per_second(logs: Path, ramps: int) -> list[float]:
    """Returns the measured jobs' throughput in each step of their logs, summed."""
    totals: dict[int, float] = {}
    # fio numbers the logs from 1, and any ramp jobs come first.
    for log in set(logs.glob("*.log")) - {logs / f"job_bw.{number + 1}.log" for number in range(ramps)}:
        for (step, _), kib in _read_log(log).items():
            totals[step] = totals.get(step, 0) + kib * 1024
    return [totals.get(step, 0) for step in range(1, max(totals, default=0) + 1)]


def _read_log(log: Path) -> dict[tuple[int, int], int]:
    """Returns KiB/s by (step, direction). Lines read `milliseconds, KiB/s, direction, ...`; a stall has none."""
    rates: dict[tuple[int, int], int] = {}
    last_ms: dict[int, int] = {}
    for line in log.read_text(encoding="ascii", errors="replace").splitlines():
        with contextlib.suppress(ValueError):
            milliseconds, kib, direction = map(int, line.split(",")[:3])
            step = max(round(milliseconds / _LOG_MS), 1)
            rates[step, direction] = kib
            # A line that came a little late can skip a step, which is no stall.
            if step > 1 and milliseconds - last_ms.get(direction, 0) < 1.75 * _LOG_MS:
                rates.setdefault((step - 1, direction), kib)
            last_ms[direction] = milliseconds
    return rates
