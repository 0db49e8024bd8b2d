"""The study's own rpc.gssd: the daemon that NFS asks for Kerberos keys. It outlives a task, as the mount does."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from flipbench_runner import RunnerError
from flipbench_runner.mounts import mount_table, programs
from flipbench_runner.mounts.connection import Workspace
from flipbench_runner.mounts.paths import attribute, load_modules, wait_until

_PIPES = Path("/var/lib/nfs/rpc_pipefs")
_START_SECONDS = 60
_STOP_SECONDS = 5


def start(tickets: Path, workspace: Workspace) -> None:
    """Starts it, and waits until it listens to the kernel. It takes root's ticket from the folder `tickets`."""
    if _running():
        raise RunnerError(
            "This client already runs rpc.gssd, which would answer in place of the study's. "
            "Use an image that is in no domain, or remove target.kerberos_secret."
        )
    load_modules("rpcsec_gss_krb5")
    if mount_table.mounted_on(_PIPES) is None:
        _PIPES.mkdir(parents=True, exist_ok=True)
        try:
            programs.run("mount", "-t", "rpc_pipefs", "sunrpc", str(_PIPES))
        except programs.ProgramFailed as error:
            raise RunnerError(
                f"This client's kernel cannot use Kerberos for NFS ({error}). Use another image."
            ) from None
    _note(workspace).write_text(str(tickets), encoding="utf-8")
    log = workspace.work / "gssd.log"
    with open(log, "wb") as output:
        process = subprocess.Popen(
            # With -n, root uses its ticket as any user does, and needs no machine account.
            ["rpc.gssd", "-f", "-n", "-p", str(_PIPES), "-d", str(tickets)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # Amazon Linux would pass the work on to gssproxy, which does not know the ticket.
            env={**os.environ, "GSSPROXY_BEHAVIOR": "LOCAL_ONLY"},
            start_new_session=True,
        )
    wait_until(lambda: process.poll() is not None or _listens(process.pid), _START_SECONDS)
    if not _listens(process.pid):
        said = " ".join(log.read_text(errors="replace").split())[-300:]
        raise RunnerError(f"rpc.gssd did not start ({said or 'it said nothing'}). Check the client's image.")


def stop(workspace: Workspace) -> None:
    """Ends the one that `start` began, which is known by its folder of tickets, and no other."""
    if not _note(workspace).exists():
        return
    tickets = _note(workspace).read_text(encoding="utf-8")

    def own() -> list[int]:
        return [pid for pid, arguments in _running().items() if arguments[-2:] == ["-d", tickets]]

    for pid in own():
        # It has nothing to save, and on SIGTERM it would stay for as long as the kernel has a client.
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not own(), _STOP_SECONDS)
    _note(workspace).unlink()


def _running() -> dict[int, list[str]]:
    """Returns the arguments of each rpc.gssd, by process id."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        if attribute(process / "comm") == "rpc.gssd" and (arguments := attribute(process / "cmdline")):
            found[int(process.name)] = arguments.rstrip("\0").split("\0")
    return found


def _listens(pid: int) -> bool:
    """Whether the daemon has opened its pipe, which is how the kernel tells that it is running."""
    pipe = _PIPES / "gssd/clntXX/gssd"
    return any(Path(os.path.realpath(link)) == pipe for link in Path(f"/proc/{pid}/fd").glob("*"))


def _note(workspace: Workspace) -> Path:
    return workspace.work / "gssd-started"
