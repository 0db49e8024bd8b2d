"""Everything that a study file can say, as small patches for the draw. A new key needs a line here."""

from typing import Any

Keys = dict[str, Any]
_WRITES = {"rw": "randwrite"}
_MIX = {"rw": "randrw"}
_RANDOM = {"rw": "randread"}
_DEEP = {"iodepth": 8}
_RING = {"ioengine": "io_uring", "iodepth": 4}
_QUICK = {"runtime": "400ms", "ramp_time": "0s", "pause": "0s"}

# Keys of a workload.
WORKLOADS: list[Keys] = [
    *({"rw": rw} for rw in ("read", "write", "randread", "randwrite", "rw", "randrw")),
    _MIX | {"rwmixread": 90},
    _MIX | {"rwmixwrite": 70},
    _RANDOM | {"percentage_random": 50},
    _RANDOM | {"random_distribution": "zipf:1.2"},
    _RANDOM | {"random_generator": "tausworthe64", "softrandommap": 1},
    _RANDOM | {"norandommap": 1, "blockalign": "8k"},
    {"bs": "64k"},
    {"bs": ["4k", "128k"]},
    {"bsrange": "4k-64k"},
    {"bssplit": "4k/60:64k/40"},
    {"working_set": "8m", "numjobs": 2},
    {"runtime": "none", "size": "512k", "io_size": "1m"},
    {"time_based": 0, "size": "1m"},
    {"offset": "1m", "offset_increment": "1m", "numjobs": 2, "files": "shared"},
    {"rw": "read", "nrfiles": 16, "openfiles": 1, "file_service_type": "sequential"},
    {"rw": "write", "nrfiles": 64, "size": "256k", "openfiles": 1, "fsync_on_close": 1},
    _RANDOM | {"nrfiles": 4, "file_service_type": "random"},
    {"numjobs": 4},
    {"rw": "randread", "numjobs": 2, "files": "common"},
    *({"ioengine": engine} for engine in ("sync", "psync", "vsync", "pvsync", "pvsync2", "libaio")),
    {"ioengine": "posixaio"},
    {"ioengine": "mmap", "direct": 0},
    _DEEP,
    {"iodepth": 64},
    _DEEP | {"iodepth_low": 4, "iodepth_batch_submit": 4},
    _DEEP | {"iodepth_batch_complete_min": 2, "iodepth_batch_complete_max": 4, "io_submit_mode": "inline"},
    _DEEP | {"ioengine": "libaio", "userspace_reap": 1},
    _RING | {"fixedbufs": 1, "registerfiles": 1},
    _RING | {"sqthread_poll": 1},
    {"ioengine": "pvsync2", "hipri": 1},
    {"iomem_align": "4k"},
    {"direct": 0, "invalidate": 0, "fadvise_hint": "random"},
    _WRITES | {"sync": "dsync"},
    _WRITES | {"fsync": 1},
    _WRITES | {"fdatasync": 4},
    _MIX | {"fdatasync": 1, "rwmixread": 70},
    _WRITES | {"direct": 0, "end_fsync": 1},
    {"rw": "write", "files": "fresh"},
    {"rw": "write", "files": "fresh", "size": "256k"},
    {"rw": "write", "files": "fresh", "fallocate": "posix"},
    {"files": "prepared", "refill_buffers": 0, "scramble_buffers": 1},
    {"zero_buffers": 1},
    {"buffer_compress_percentage": 60, "buffer_compress_chunk": "4k"},
    {"dedupe_percentage": 30},
    {"rate": "800k"},
    {"rate_iops": 200},
    {"rate_iops": 200, "rate_process": "poisson"},
    {"total_rate": "2m", "numjobs": 4},
    {"total_rate_iops": 800, "numjobs": 4},
    {"total_rate_iops": 800, "numjobs": 2, "iodepth": 8},
    {"total_rate_iops": 600, "numjobs": 3, "rate_process": "linear"},
    _WRITES | {"rate_iops": 100, "fsync": 1, "numjobs": 2},
    {"thinktime": "1ms", "thinktime_blocks": 2, "thinktime_spin": "10us"},
    {"ramp_time": "300ms"},
    {"pause": "200ms"},
    {"cpus_allowed": "0", "cpus_allowed_policy": "shared"},
    {"jobs": [_RANDOM, _WRITES]},
    {"jobs": [_RANDOM | {"rate_iops": 100}, {"rw": "write", "bs": "64k"}]},
    {"jobs": [_RANDOM | {"rate_iops": 200}, _WRITES | {"rate_iops": 100, "fdatasync": 1}]},
    {"jobs": [_RANDOM | {"name": "reader", "expect": {"p90": "< 3300us"}}, _WRITES | {"name": "writer"}]},
    {"runtime": "none", "jobs": [{"rw": "write", "size": "512k"}, _RANDOM | {"size": "256k", "rate_iops": 100}]},
    {"job_file": "jobs.fio", "sections": ["reads"]},
    _QUICK | {"preset": "crystaldiskmark"},
    {"preset": "block-size-sweep", "bs": ["4k", "256k"], "numjobs": 2},
    {"preset": "mix-sweep", "rwmixread": [0, 70], "numjobs": 2, "iodepth": 2},
    {"preset": "queue-depth-sweep", "iodepth": [1, 4, 16]},
    {"preset": "ingest", "size": "32m"},
    {"preset": "metadata", "nrfiles": 150, "numjobs": 2},
    {"preset": "small-files", "nrfiles": 32, "size": "512k", "numjobs": 2},
    _RANDOM | {"capacity": {"p90": "< 12ms"}, "numjobs": 8, "runtime": "2s", "ramp_time": "500ms"},
    _RANDOM | {"capacity": "peak", "numjobs": 8, "runtime": "1s"},
]
# Workloads with a rate, which always get storage that stalls. fio's own figures would not show that.
_TAIL = {"metric": "p90", "runtime": "1s"}
PACED_THROUGH_STALLS: list[Keys] = [
    _WRITES | _TAIL | {"rate_iops": 100, "fdatasync": 1, "ioengine": "psync", "metric": "sync.p90"},
    _RANDOM | _TAIL | {"total_rate_iops": 200, "numjobs": 8},
    _RANDOM | _TAIL | {"rate": "2m", "bssplit": "4k/90:256k/10", "norandommap": 1},
]
JOB_FILE = "[global]\nsize=4m\ndirect=1\n[reads]\nrw=randread\n[writes]\nstonewall\nrw=randwrite\n"

# Keys of the study itself.
STUDIES: list[Keys] = [
    {"trial": {"runtime": "auto", "sustain": "3s"}, "stop": {"max_rounds": 16}},
    {"trial": {"runtime": "none"}, "fio": {"size": "512k"}},
    {"trial": {"ramp": "200ms"}},
    {"trial": {"pause": "150ms"}},
    {"trial": {"soak": "1s"}},
    {"trial": {"sustain": "2s"}},
    {"trial": {"warmup_rounds": 1}},
    {"stop": {"rounds": 4}},
    {"stop": {"margin": "15%"}},
    {"stop": {"precision": "2%"}},
    {"stop": {"time": "25s"}},
    {"fio": {"numjobs": 2}},
]

# Workloads that are commands. The test storage slows only programs named fio, so that is what they run.
_FIO = "fio --name=own --ioengine=psync --direct=1 --size=1m"
COMMANDS: list[Keys] = [
    {"command": f"{_FIO} --rw=$PATTERN --fdatasync=4", "time_limit": "5m", "expect": {"seconds": "< 1500ms"}},
    {"command": f"{_FIO} --rw=randread", "prepare": "head -c 1M /dev/zero >own.0.0", "flush": False},
    {"command": f"{_FIO} --rw=randwrite", "figure": {"pattern": r"IOPS=(\d+),", "better": "higher", "unit": "IOPS"}},
    {"command": f"{_FIO} --rw=$PATTERN", "figure": {"pattern": r"run=(\d+)-", "better": "lower", "unit": "ms"}},
]
COMMAND_ENV = {"PATTERN": "randrw"}

# The test storage does not see the I/O of these, so they run on the real disk, where only identical arms are possible.
ENGINES_OF_THE_REAL_DISK = ("io_uring", "posixaio", "mmap")

ONLY_FOR_AWS = {"arms.clients", "trial.settle", "diagnose", "diagnose.rounds", "stop.max_cost_usd"}
ONLY_FOR_AWS |= {f"target {kind}" for kind in ("ebs", "efs", "instance-store", "s3-mountpoint")}
ONLY_FOR_AWS |= {f"target fsx-{kind}" for kind in ("lustre", "ontap", "openzfs")}
ONLY_FOR_AWS |= {f"setting {name}" for name in ("disk", "fsx", "iscsi", "lustre", "mountpoint", "nvme", "openzfs")}
# Test storage is a folder, which cannot be mounted. In the draw, a hook stands for a setting that changes the storage.
# The guest's whole studies on real mounts are checked against the laws that need no known storage.
NEEDING_A_FILE_SERVER = {"clients", "target nfs", "target ontap", "target smb"}
NEEDING_A_FILE_SERVER |= {f"setting {name}" for name in ("mount", "nfs", "ontap", "smb")}
NOT_AFFECTING_FIGURES = {"format", "description", "series", "labels", "stop.max_time", "hooks.cwd"}
NOT_AFFECTING_FIGURES |= {"workloads.name", "workloads.study_dir"}
