"""Inside the guest: the studies with `clients: local` that CI has no time for."""

import contextlib
import os
import signal
import time
from pathlib import Path

import cases
import servers
from study_cases import HOME, NFS, ended, start, start_study, whole_study


def in_a_trial(name):
    """Starts an NFS study of long trials, and returns its process once fio is in one."""
    process = start_study(name, NFS, {"nfs.nconnect": [1, 2]}, runtime="10m", rate_iops=2)
    while not list(HOME.glob("work/*/*/trial-*.fio")) or not list(HOME.glob("work/*/fio.pid")):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.5)
    return process


@contextlib.contextmanager
def nfs_server_frozen():
    pid = int(Path("/run/ganesha.pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def nfs_study():
    return whole_study("nconnect", NFS, {"nfs.nconnect": [1, 4]}, 2049)


def killed_study():
    process = in_a_trial("killed")
    process.kill()
    return {"killed": ended(process), "next": ended(start("list"))}


def study_of_a_server_that_hangs():
    process = in_a_trial("hung")
    with nfs_server_frozen():
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(2)
        interrupted = ended(process)
    return {"interrupted": interrupted, "cleanup": ended(start("cleanup"))}


if __name__ == "__main__":
    servers.start()
    cases.run({case.__name__: case for case in (nfs_study, killed_study, study_of_a_server_that_hangs)})
