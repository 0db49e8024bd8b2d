"""Parses fio's JSON and json+ output. Units are found from the keys and by cross-checking, never from the version."""

import json
import math
import re
from collections import defaultdict
from typing import Any

from flipbench.core.formats.flows import PERCENTILES, Histogram
from flipbench.results.imported.amounts import exactly, truncated
from flipbench.results.imported.reports import (
    SECTOR_BYTES,
    WAYS,
    DirectionFigures,
    DiskLine,
    Report,
    ReportedJob,
    SyncFigures,
)

# Other tools save it again with its keys in another order.
START = re.compile(r'\{\s*"(?:fio version|client_stats|disk_util|global options|jobs|time|timestamp(?:_ms)?)"\s*:')
_TWO_FILENAMES = re.compile(r'"filename"\s*:[^{}]{0,5000}?"filename"\s*:')
_FOREIGN_LINE = re.compile(r'^[ \t]*+[^\s"{}\[\]\d-].*$', re.MULTILINE)
_C_NUMBER = re.compile(r"(?<=: )-?(?:nan|inf|1\.#[A-Z]+\d*)(?:\(ind\))?(?=,?$)", re.MULTILINE)
_LAST_COMMA = re.compile(r",(?=\s*+[}\]])")


class TooDeep(Exception):
    """The JSON is nested far more deeply than fio's ever is."""


def parse_document(text: str) -> tuple[Report | None, str]:
    """Parses the JSON that `text` starts with. Returns the report, or None if it is not fio's, and the unread text."""
    try:
        document, rest = _decode(text)
    except ValueError:
        if '"fio version"' not in text and '"jobname"' not in text:
            return None, text
        return Report("json", cut="Its JSON is cut off or damaged."), text
    if "jobs" not in document and "client_stats" not in document:
        return None, rest
    try:
        return _report(document), rest
    except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError):
        if "fio version" not in document:
            return None, rest
        return Report("json", cut="Its JSON lacks figures that fio always prints, or has impossible ones."), rest


def _join_filenames(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Returns a JSON object with its repeated `filename` as fio takes it: one list, with colons."""
    filenames = [str(value) for key, value in pairs if key == "filename"]
    return dict(pairs) | ({"filename": ":".join(filenames)} if filenames else {})


def _decode(text: str) -> tuple[Any, str]:
    # The hook is slow over histograms, so it is used only where it is needed.
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_join_filenames if _TWO_FILENAMES.search(text) else None)
    try:
        try:
            document, end = decoder.raw_decode(text)
            return document, text[end:]
        except ValueError:
            # Messages on standard error land inside it, and old versions print C's `-nan`.
            body, brace, rest = text.partition("\n}")
            mended = _LAST_COMMA.sub("", _C_NUMBER.sub("0", _FOREIGN_LINE.sub("", body + brace)))
            return decoder.decode(mended), "\n".join([*_FOREIGN_LINE.findall(body), rest])
    except RecursionError:
        raise TooDeep from None


def _number(value: Any) -> float:
    number = float(value)
    if math.isnan(number):
        return 0
    if number and not 1e-9 < number < 1e19:
        raise ValueError(value)
    return number


def _text(value: Any) -> str:
    """Returns a value as printable text, replacing any lone surrogate that the JSON held."""
    return str(value).encode(errors="replace").decode()


def _report(document: Any) -> Report:
    entries = document.get("jobs") or document.get("client_stats") or []
    shared = document.get("global options", {})
    # With several servers, newer versions list the global options of each.
    by_host = {each.get("hostname"): each for each in shared} if isinstance(shared, list) else {}
    jobs = [_job(e, by_host.get(e.get("hostname"), {}) if isinstance(shared, list) else shared) for e in entries]
    return Report(
        "json",
        version=_text(document.get("fio version", "")).removeprefix("fio-") or None,
        jobs=_latest(jobs) if "client_stats" in document else jobs,
        printed_at=_number(document.get("timestamp_ms", 0)) / 1000 or _number(document.get("timestamp", 0)) or None,
        elapsed_seconds=max((_number(e["elapsed"]) for e in entries if "elapsed" in e), default=None),
        time=_text(document["time"]) if "time" in document else None,
        disks=[_disk(disk) for disk in document.get("disk_util") or ()],
    )


def _disk(entry: Any) -> DiskLine:
    """Parses one disk's counters.

    A RAID or mapped device may count nothing itself, and give its members' average under `aggr_`.
    """

    def count(key: str) -> int:
        return int(max(_number(entry.get(key, 0)), _number(entry.get(f"aggr_{key}", 0))))

    reads, writes = (count(f"{way}_ios") + count(f"{way}_merges") for way in ("read", "write"))
    disk = DiskLine(_text(entry.get("name", "")), reads, writes, count("in_queue"), count("util") / 100)
    if "read_sectors" in entry:
        disk.read_bytes, disk.write_bytes = (count(f"{way}_sectors") * SECTOR_BYTES for way in ("read", "write"))
    return disk


def _job(entry: Any, shared: Any) -> ReportedJob:
    job = ReportedJob(_text(entry["jobname"]), int(entry.get("groupid", 0)), error=abs(int(entry.get("error", 0))))
    job.host = f"{entry['hostname']}:{entry.get('port')}" if "hostname" in entry else ""
    if shared or "job options" in entry:
        given = (*shared.items(), *entry.get("job options", {}).items())
        job.options = {_text(key): _text(value) for key, value in given if key not in ("hostname", "port")}
        if "filename" in shared and shared["filename"] != job.options["filename"]:
            job.options["filename"] = f"{_text(shared['filename'])}:{job.options['filename']}"
    if not any(way in entry for way in WAYS):
        raise KeyError("read")
    for way in WAYS:
        if way in entry and not (way == "mixed" and job.sides) and (side := _side(entry[way])):
            job.sides[way] = side
            # Older versions list the percentiles of the whole latency under `clat`.
            side.includes_submission |= (job.options or {}).get("lat_percentiles", "0") != "0"
    job.user_cpu_share = _number(entry.get("usr_cpu", 0)) / 100
    syncs = entry.get("sync", {})
    latency = syncs.get("lat_ns", {})
    job.sync = SyncFigures(
        count=int(_number(latency.get("N", syncs.get("total_ios", 0)))),
        latency_mean_us=_number(latency.get("mean", 0)) / 1000,
        percentiles_us=_percentiles(latency.get("percentile") or {}, 1e-3),
        histogram=_histogram(latency.get("bins") or {}),
    )
    depths = entry.get("iodepth_level", {})
    job.depth_shares = {int(depth.lstrip(">=")): _number(percent) / 100 for depth, percent in depths.items()}
    job.summed_seconds = _number(entry.get("job_runtime", 0)) / 1000 or None
    return job


def _side(figures: Any) -> DirectionFigures | None:
    seconds, moved = _number(figures["runtime"]) / 1000, _number(figures["io_bytes"])
    if math.isnan(float(figures["runtime"]) + float(figures["io_bytes"])):
        raise ValueError(figures)
    if not seconds or not moved:
        return None
    # fio 2 counts `io_bytes` in KiB, as every version does `bw`.
    in_kib = "io_kbytes" not in figures and moved < (_number(figures["bw"]) + 1) * seconds * 32
    iops = _number(figures["iops"])
    # Only fio 2, which prints whole numbers, shows I/O at no IOPS.
    if not iops and "io_kbytes" in figures:
        iops = _number(figures["total_ios"]) / seconds
    side = DirectionFigures(
        seconds,
        bytes=exactly(moved * 1024 if in_kib else moved),
        ios=(
            truncated(iops) if isinstance(figures["iops"], int) and "io_kbytes" not in figures else exactly(iops)
        ).times(seconds),
        issued=int(_number(figures.get("total_ios", 0))) or None,
        sampled_bytes_per_second=_number(figures.get("bw_mean", 0)) * 1024,
    )
    suffix, scale = ("_ns", 1e-3) if "clat_ns" in figures or "lat_ns" in figures else ("", 1.0)
    submit, complete, whole = (figures.get(kind + suffix, {}) for kind in ("slat", "clat", "lat"))
    mean = _number(whole.get("mean", 0)) or _number(submit.get("mean", 0)) + _number(complete.get("mean", 0))
    side.latency_mean_us, side.latency_max_us = mean * scale or None, _number(whole.get("max", 0)) * scale
    if "min" in complete:
        side.quickest_completion_us = _number(complete["min"]) * scale
    side.timed_count = int(_number(complete.get("N", 0)))
    side.submit_mean_us, side.submit_deviation_us = (_number(submit.get(key, 0)) * scale for key in ("mean", "stddev"))
    side.includes_submission = bool(whole.get("percentile") or whole.get("bins"))
    shown = whole if side.includes_submission else complete
    side.percentiles_us = _percentiles(shown.get("percentile") or {}, scale)
    # fio 2's bins are keyed by their number, not by latency.
    if suffix:
        side.histogram = _histogram(shown.get("bins") or {})
    return side


def _percentiles(listed: Any, scale_to_us: float) -> dict[str, float]:
    percentiles = {f"{float(name):g}": latency for name, latency in listed.items()}
    return {name: _number(percentiles[name]) * scale_to_us for name in PERCENTILES if percentiles.get(name)}


def _histogram(bins: Any) -> Histogram:
    histogram = dict(zip(map(int, bins), map(int, bins.values()), strict=True))
    numbers = [0, *histogram, *histogram.values()]
    if min(numbers) < 0 or max(numbers) > 1e15:
        raise ValueError(bins)
    return histogram


def _latest(jobs: list[ReportedJob]) -> list[ReportedJob]:
    """Returns each job's final entry. An fio client puts its servers' interim reports in the same list."""
    alike: dict[tuple[object, ...], list[ReportedJob]] = defaultdict(list)
    for job in jobs:
        alike[job.host, job.name, job.group, *(job.options or {}).items()].append(job)
    latest = []
    for entries in alike.values():
        options = entries[0].options or {}
        clones = options.get("numjobs", "1") if options.get("group_reporting", "0") == "0" else "1"
        expected = int(clones) if re.fullmatch(r"0*[1-9]\d{0,5}", clones) else len(entries)
        latest += entries[-expected:] if entries[-1].seconds > 1.2 * entries[0].seconds else entries
    return latest
