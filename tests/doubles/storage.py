"""Storage with known behaviour, for real fio: folders whose service times, queues and history are planted.

    storage = KnownStorage(tmp_path / "storage")            # or the `storage` fixture
    fast = storage.folder("fast", service_ms=2)             # any fields of Behaviour
    slow = storage.folder("slow", service_ms=3, servers=1)
    arms = [{"name": "a", "target": storage.target(fast)}, {"name": "b", "target": storage.target(slow)}]
    flipbench("run", study_file(arms=arms), env=storage.env)  # or os.environ.update(storage.env)

Arms can also share one folder, and differ by a setting:

    hooks = {"mode": storage.hook(fast, on=Behaviour(service_ms=1), off=Behaviour(service_ms=2))}
    arms = [{"name": name, "settings": {"hook.mode": name}} for name in ("off", "on")]

Only processes named fio are affected, with the engines sync, psync, vsync, pvsync, pvsync2, libaio, filecreate,
filestat and filedelete. No data is moved, and the preparation of a study's files takes no time. With
`--clocksource=clock_gettime`, which the runner passes, fio does not see how late a busy machine wakes it, so times of
a millisecond or more come out within about 1%. Queues between several jobs are less exact than that under load.
"""

import math
import shlex
import shutil
import struct
import subprocess
import sys
from dataclasses import astuple, dataclass, replace
from pathlib import Path

OPERATIONS = ("read", "write", "sync", "create", "stat", "delete", "open")
_MAX_FOLDERS = 32
_MAX_SERVERS = 256
# The size of the shim's `struct device`.
_DEVICE_BYTES = 8 * (len(OPERATIONS) + _MAX_SERVERS + 5)


@dataclass(frozen=True)
class Behaviour:
    """How a folder serves I/O. The shim reads these fields in this order."""

    # The time of a read, and of a write unless `write_ms` is given.
    service_ms: float = 2
    write_ms: float | None = None
    # The time of fsync and fdatasync. It is also added to each write of a file opened with O_SYNC or O_DSYNC.
    sync_ms: float = 0
    create_ms: float = 0
    stat_ms: float = 0
    delete_ms: float = 0
    # Added to each read and write, for its size.
    ms_per_mib: float = 0
    # Each time is drawn from an exponential distribution with that mean. Otherwise it is fixed.
    exponential: bool = False
    # This share of reads and writes takes `tail_ms` instead.
    tail_share: float = 0
    tail_ms: float = 0
    # Operations served at once, over all threads and processes; the rest queue. 0 is no limit.
    servers: int = 0
    # Each run of fio scales all times by its own factor, whose logarithm has this standard deviation.
    trial_noise: float = 0
    # So many operations are `burst_speedup` times as fast. The credits refill only while the folder rests.
    burst_ios: float = 0
    burst_speedup: float = 4
    refill_per_second: float = 0
    # After so long under load, times are `slow_factor` times as long, until a rest of `recover_seconds`.
    slow_after_seconds: float = math.inf
    slow_factor: float = 2
    recover_seconds: float = 0
    # The next run of fio, in any folder, has times this many times as long, for its first `carry_over_seconds`.
    carry_over: float = 1
    carry_over_seconds: float = math.inf
    # CPU time that fio's thread burns for each operation, while it is being served.
    cpu_us: float = 0
    # It serves nothing for the first `stall_ms` of every `period_seconds`.
    stall_ms: float = 0
    period_seconds: float = 1
    # Times are `spell_factor` times as long for the first `spell_seconds` of every `period_seconds`.
    spell_seconds: float = 0
    spell_factor: float = 1
    # The time to open a file that exists.
    open_ms: float = 0
    # The time of a write that makes its file longer, if that is not `write_ms`.
    first_write_ms: float | None = None
    # Each operation queues for a server that is drawn at random, as on a stripe. Otherwise they share one queue.
    random_channels: bool = False
    # The time of a sync with nothing to write, if that is not `sync_ms`.
    empty_sync_ms: float | None = None
    # Reads and writes take only the share of their time that the data is not zeros.
    compresses: bool = False
    # Files that are written now will be read in this many times the usual time, as with a record size.
    stamp: float = 1
    # An asynchronous I/O is done within the submit call.
    blocks_submit: bool = False


def missing_requirement():
    """Returns why the storage cannot run here, or None."""
    if sys.platform != "linux" or not shutil.which("cc"):
        return "The test storage needs Linux and a C compiler: run scripts/install-test-tools"
    return None


def build_shim(folder):
    """Compiles the shim into `folder`, and returns its path."""
    shim, source = Path(folder) / "storage_shim.so", Path(__file__).with_name("storage_shim.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", "-o", shim, source, "-ldl", "-lm"], check=True)
    return shim


class KnownStorage:
    """A set of folders under `root`. They behave as planted for any fio that has `env` in its environment."""

    def __init__(self, root, shim=None):
        self.root = Path(root).resolve()
        self._control = self.root / ".control"
        self._control.mkdir(parents=True)
        (self._control / "state").write_bytes(bytes(_DEVICE_BYTES * (_MAX_FOLDERS + 1)))
        self._devices = {}
        self.env = {"LD_PRELOAD": str(shim or build_shim(self._control)), "TEST_STORAGE": str(self._control)}

    def folder(self, name, behaviour=None, *, shares=None, **fields):
        """Makes a folder, and returns its path. With `shares`, it has that other folder's queue, credits and counts."""
        assert len(self._devices) < _MAX_FOLDERS
        path = self.root / name
        path.mkdir()
        self._devices[path] = self._devices[shares] if shares else len(self._devices)
        self.change(path, behaviour, **fields)
        return path

    def change(self, folder, behaviour=None, **fields):
        """Replaces a folder's behaviour, from the next run of fio on."""
        self._file(folder).write_text(self._text(folder, replace(behaviour or Behaviour(), **fields)))

    def hook(self, folder, **behaviours):
        """Returns a study's hook whose values are the given names. The folder starts with the first behaviour."""
        file = self._file(folder)
        for value, behaviour in behaviours.items():
            Path(f"{file}.{value}").write_text(self._text(folder, behaviour))
        first = next(iter(behaviours))
        self.change(folder, behaviours[first])
        Path(f"{file}-value").write_text(first)
        path = shlex.quote(str(file))
        return {
            "get": f"cat {path}-value",
            "set": f'cp {path}."$FLIPBENCH_VALUE" {path} && printf %s "$FLIPBENCH_VALUE" > {path}-value',
        }

    def counts(self, folder):
        """Returns how many of each operation the folder has served, by the names in OPERATIONS."""
        state = (self._control / "state").read_bytes()
        counts = struct.unpack_from(f"{len(OPERATIONS)}q", state, self._devices[folder] * _DEVICE_BYTES)
        return dict(zip(OPERATIONS, counts, strict=True))

    @staticmethod
    def target(folder):
        """Returns a study's `target` for a folder."""
        return {"kind": "directory", "path": str(folder)}

    def _file(self, folder):
        return self._control / f"folder-{list(self._devices).index(folder)}"

    def _text(self, folder, behaviour):
        assert behaviour.servers <= _MAX_SERVERS
        if behaviour.write_ms is None:
            behaviour = replace(behaviour, write_ms=behaviour.service_ms)
        if behaviour.first_write_ms is None:
            behaviour = replace(behaviour, first_write_ms=behaviour.write_ms)
        if behaviour.empty_sync_ms is None:
            behaviour = replace(behaviour, empty_sync_ms=behaviour.sync_ms)
        return f"{folder}\n{self._devices[folder]} {' '.join(str(float(value)) for value in astuple(behaviour))}\n"
