"""Made-up fio output in each format, with the figures that a test asks for."""

import json

from flipbench.results.imported.runs import read_output


def runs(text):
    output = read_output(text.encode() if isinstance(text, str) else text)
    assert not output.faults
    return output.runs


def run(text):
    (only,) = runs(text)
    return only


def codes(found):
    return [finding.code for finding in found.findings]


def opening(name="job", rw="randread", kib=4, engine="psync", depth=1, jobs=1, command=None):
    size = f"{kib * 1024}B-{kib * 1024}B"
    return (f"$ fio {command}\n" if command else "") + (
        f"{name}: (g=0): rw={rw}, bs=(R) {size}, (W) {size}, (T) {size}, ioengine={engine}, iodepth={depth}\n"
        f"fio-3.36\nStarting {jobs} processes\n"
    )


def job_lines(name="job", rw="randread", iops=1000, kib=4, seconds=10, jobs=1, pid=70, error=0, sampled=1.0):
    way, ios, rate = "read" if "read" in rw else "write", round(iops * seconds), iops * kib
    return (
        f"{name}: (groupid=0, jobs={jobs}): err={error:2}: pid={pid}: Mon Jan  5 10:00:00 2026\n"
        f"  {way}: IOPS={iops}, BW={rate}KiB/s ({rate * 1.024:.0f}kB/s)({ios * kib}KiB/{seconds * 1000:.0f}msec)\n"
        f"    clat (usec): min=10, max=9000, avg={1e6 / iops - 1:.2f}, stdev=5.00\n"
        f"     lat (usec): min=11, max=9001, avg={1e6 / iops:.2f}, stdev=5.00\n"
        "    clat percentiles (msec):\n"
        "     |  1.00th=[    1], 50.00th=[    2], 90.00th=[    3], 99.00th=[    4],\n"
        "     | 99.50th=[    5], 99.90th=[    6], 99.99th=[    7]\n"
        f"   bw (  KiB/s): min= 1, max= 99999, per=100.00%, avg={rate * sampled:.2f}, stdev=1.00, samples=20\n"
        "  IO depths    : 1=100.0%, 2=0.0%, 4=0.0%, 8=0.0%, 16=0.0%, 32=0.0%, >=64=0.0%\n"
    )


CLOSING = "\nRun status group 0 (all jobs):\n"


def normal(name="job", rw="randread", kib=4, engine="psync", depth=1, jobs=1, command=None, between="", **figures):
    results = job_lines(name, rw, kib=kib, jobs=jobs, **figures)
    return opening(name, rw, kib, engine, depth, jobs, command) + between + results + CLOSING


def side(iops=0, kib=4, seconds=10, **more):
    ios = round(iops * seconds)
    return {
        "io_bytes": ios * kib * 1024,
        "io_kbytes": ios * kib,
        "bw": int(iops * kib),
        "iops": float(iops),
        "runtime": round(seconds * 1000) if iops else 0,
        "total_ios": ios,
        "clat_ns": {"mean": 0, "percentile": {"99.000000": 4000000}},
        "lat_ns": {"mean": 1e9 / iops if iops else 0, "max": 9e6},
    } | more


def entry(iops=1000, kib=4, seconds=10, options=None, **more):
    options = {"rw": "randread", "bs": f"{kib}k"} | (options or {})
    sides = {"read": side(), "write": side()}
    sides["read" if "read" in options["rw"] else "write"] = side(iops, kib, seconds)
    return (
        {"jobname": "job", "groupid": 0, "error": 0, "elapsed": int(seconds) + 1, "job options": options} | sides | more
    )


def document(*entries, at=1_800_000_000, key="jobs", shared=None):
    head = {"fio version": "fio-3.36", "timestamp_ms": round(at * 1000), "global options": shared or {}}
    return json.dumps(head | {key: entries}, indent=2, separators=(",", " : ")) + "\n"


def terse(iops=1000, seconds=10, name="job", percent=100, disks=()):
    def block(iops):
        totals = [round(iops * seconds * 4), iops * 4, iops, round(seconds * 1000) if iops else 0]
        latency = [1, 900, 250.5, 1]
        return [
            *totals,
            0,
            0,
            0,
            0,
            *latency,
            "99.000000%=800",
            *["0%=0"] * 19,
            *latency,
            1,
            9,
            f"{percent}%",
            iops * 4,
            1,
        ]

    tail = ["1%", "1%", 0, 0, 0, "100.0%", *["0.0%"] * 28]
    tail += [field for ios in disks for field in ("sda", ios, 0, 0, 0, 1, 0, 1, "9%")]
    return ";".join(map(str, [3, "fio-3.36", name, 0, 0, *block(iops), *block(0), *tail])) + "\n"
