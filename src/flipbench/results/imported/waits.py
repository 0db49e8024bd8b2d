"""The waits that fio's latencies leave out: in the submit call, behind a slow I/O, and between I/Os.

Where the output has enough to count one, the group's flows get it. Otherwise the group lists what is too low.
"""

from itertools import pairwise
from statistics import fmean

from flipbench.core import units
from flipbench.core.fio.held_back import counted_from_due
from flipbench.core.fio.large_blocks import HIDDEN_BY_SIZES, sizes_hide_waits
from flipbench.core.fio.options import SYNC_ENGINES, has_untimed_calls
from flipbench.core.fio.spelling import fio_bytes
from flipbench.core.fio.syncs import add_waits
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import (
    DIRECTIONS,
    PERCENTILES,
    Direction,
    Flow,
    Histogram,
    concurrent,
    merge_histograms,
    percentiles_us,
)
from flipbench.core.measure import accounts
from flipbench.results.imported.groups import Group
from flipbench.results.imported.reports import SyncFigures, Way
from flipbench.results.imported.work import PACING, ways_in

RATE_REACHED, FAR_ABOVE_RATE = 0.95, 1.2
_LATENCIES = ("latency", *(f"p{each}" for each in PERCENTILES))
_WITH_SYNCS = (*_LATENCIES, *(f"sync.{name}" for name in _LATENCIES))
# A wait matters if it raises a latency by this share.
_NOTABLE_SHARE = 0.1
# Submitting matters to a percentile if its mean is this share of it; or, in the tail, if its deviation is.
_SUBMIT_MEAN_SHARE, _SUBMIT_DEVIATION_SHARE = 0.25, 0.5
# fio's own work takes less of a job's time than this.
_UNTIMED_SHARE = 0.25


def count_waits(group: Group) -> list[Finding]:
    """Adds to a group's latencies the waits that can be counted, and returns the findings about them all."""
    if not group.parts:
        return _own_waits(group)
    found: dict[str, Finding] = {}
    unpaced = sorted((part for part in group.parts if not _rests(part)), key=lambda part: part.seconds)
    unpaced_seconds = [part.seconds for part in unpaced]
    for part in group.parts:
        waits, alone = _own_waits(part), accounts.ran_alone(part.seconds, unpaced_seconds)
        # If the clock ended the last of the others, the time alone is the stated load, whatever the storage's speed.
        if alone and unpaced[-1].work.get("time_based") != "1":
            part.understated = dict.fromkeys(_WITH_SYNCS, alone[0]) | part.understated
        for finding in (*waits, *alone):
            part.findings.append(finding)
            found.setdefault(finding.code, finding.reworded(f"Job '{part.name}': {finding.message}"))
        group.understated |= part.understated
    for way in group.flows:
        group.flows[way] = concurrent([part.flows[way] for part in group.parts if way in part.flows])
    if syncs := [part.sync for part in group.parts if part.sync]:
        group.sync = concurrent(syncs)
    return [*found.values()]


def shares_of_rate(group: Group) -> list[float]:
    """Returns the share of its rate that each job reached, or nothing if they have none.

    In a mix, the direction that is at its cap holds the other back, so the one nearest its cap counts.
    """
    clones, shares = (group.work.number("numjobs") or len(group.jobs)) / len(group.jobs), []
    for job in group.jobs:
        reached = [
            amount.value / side.seconds / (cap * clones)
            for direction in DIRECTIONS
            if (side := job.sides.get(direction))
            for amount, cap in zip((side.ios, side.bytes), _caps(group, direction), strict=True)
            if cap
        ]
        shares += [max(reached)] if reached else []
    return shares


def _caps(group: Group, direction: Direction) -> list[int | None]:
    """Returns one job's `rate_iops` and `rate` in a direction."""
    position = DIRECTIONS.index(direction)
    if position not in ways_in(group.work.get("rw") or "rw"):
        return [None, None]
    lists = (group.work.options.get(option, "").split(",") for option in ("rate_iops", "rate"))
    return [fio_bytes(caps[min(position, len(caps) - 1)]) for caps in lists]


def depth_of(group: Group) -> int:
    """Returns the most I/Os that a job has in flight: by its options, or else by the depths that fio counted."""
    if group.work.get("ioengine") in SYNC_ENGINES:
        return 1
    shares = group.jobs[0].depth_shares
    return group.work.number("iodepth") or max(shares, key=lambda depth: shares[depth], default=1) or 1


def job_seconds(group: Group) -> float:
    """Returns the run times of all the group's jobs, added up."""
    seconds = sum(job.seconds for job in group.jobs)
    if clones := group.work.number("numjobs"):
        return seconds * clones / len(group.jobs)
    # One terse line may stand for several jobs. There are at least enough to have had its I/Os in flight.
    return max(seconds, _latency_seconds(group) / depth_of(group))


def omitted_submit_us(group: Group, ways: tuple[str, ...]) -> tuple[float, float]:
    """Returns the mean time to submit that the percentiles of some directions leave out, and its largest deviation."""
    sides = [side for job in group.jobs for way, side in job.sides.items() if way in ways]
    omitting = [side for side in sides if not side.includes_submission]
    total_us = sum(side.submit_mean_us * side.ios.value for side in omitting)
    deviation_us = max((side.submit_deviation_us for side in omitting), default=0)
    return total_us / (sum(side.ios.value for side in sides) or 1), deviation_us


def omits_submit(group: Group, ways: tuple[str, ...], percentile: str, latency_us: float) -> bool:
    """Returns whether a percentile is of completion only, where submitting takes long enough to change it."""
    mean_us, deviation_us = omitted_submit_us(group, ways)
    in_tail = float(percentile) >= 99 and deviation_us > _SUBMIT_DEVIATION_SHARE * latency_us
    return in_tail or mean_us > _SUBMIT_MEAN_SHARE * latency_us


def _own_waits(group: Group) -> list[Finding]:
    """Counts the waits of jobs that all had the same options."""
    options = group.work.options
    if group.operation or not group.flows or any(flow.latency_total_us is None for flow in group.flows.values()):
        return []
    files = {key: value for key, value in options.items() if key not in ("nrfiles", "openfiles") or value.isdecimal()}
    opens_files = has_untimed_calls(files)
    if not _rests(group):
        return _add_untimed(group, opens_files)
    findings = _add_held_back(group)
    if opens_files:
        message = "fio does not time opening and closing files, and a job that also rests hides how long they took."
        findings.append(new_finding("untimed-wait", message, "Remove the rate and thinktime, or judge iops."))
        group.understated = dict.fromkeys(_due_latencies(group), findings[-1]) | group.understated
    return findings


def _rests(group: Group) -> bool:
    return any(group.work.options.get(option, "0") != "0" for option in PACING)


def _due_latencies(group: Group) -> tuple[str, ...]:
    """Returns the latencies that a wait between I/Os adds to. Syncs are due only if their writes have a rate."""
    return _WITH_SYNCS if any(_caps(group, "write")) else _LATENCIES


def _latency_seconds(group: Group) -> float:
    return sum(flow.latency_total_us or 0 for flow in group.flows.values()) / 1e6


def _add_untimed(group: Group, opens_files: bool) -> list[Finding]:
    """Finds the time in which no I/O was in flight, by Little's law. If files explain it, the mean gets it."""
    seconds, timed_seconds = job_seconds(group), _latency_seconds(group)
    user_seconds = seconds * max(job.user_cpu_share for job in group.jobs)
    untimed_seconds = accounts.untimed_seconds(seconds, timed_seconds, user_seconds)
    ios = group.ios
    if opens_files and accounts.hides_untimed_calls(seconds, timed_seconds, user_seconds, depth_of(group)):
        finding = new_finding("untimed-wait", *accounts.HIDDEN_BY_DEPTH)
        group.understated = dict.fromkeys(_LATENCIES, finding) | group.understated
        return [finding]
    if opens_files and group.work.whole and untimed_seconds > _NOTABLE_SHARE * timed_seconds:
        for way, flow in group.flows.items():
            total_us = (flow.latency_total_us or 0) + untimed_seconds * 1e6 * flow.ios / ios
            group.flows[way] = flow.model_copy(update={"latency_total_us": total_us})
        before, after = (units.format_latency(s / ios * 1e6) for s in (timed_seconds, timed_seconds + untimed_seconds))
        message = (
            f"fio does not time opening, closing and last syncs of files. That time raises the mean latency "
            f"from {before} to {after}, as shown. The percentiles leave it out."
        )
        group.untimed = new_finding("untimed-wait", message)
        return [group.untimed]
    if untimed_seconds > _UNTIMED_SHARE * seconds:
        message = (
            f"For {untimed_seconds / seconds:.0%} of its time, '{group.name}' had no I/O in flight. Its latencies "
            "leave out whatever it waited for: files to open, a sync, the CPU, or a rate that the output does not show."
        )
        group.untimed = new_finding("untimed-wait", message, "Judge iops or bandwidth.")
        group.notes.append(message)
    return []


def _add_held_back(group: Group) -> list[Finding]:
    """Counts a paced group's latency from when each I/O was due, if it has histograms."""
    flows = {side: group.flows[side] for side in DIRECTIONS if side in group.flows}
    shares = shares_of_rate(group)
    unpaced = [side for side in flows if not any(_caps(group, side))]
    if not any(shares) or min(shares) > FAR_ABOVE_RATE:
        return []
    # Beside a direction without a rate, one that is not reached is only a cap, so nothing is due.
    if unpaced and fmean(shares) < RATE_REACHED:
        return []
    due = group.ios / sum(shares)
    if fmean(shares) < RATE_REACHED or accounts.is_starved(due * min(shares), due):
        message = f"A job reached {min(shares):.0%} of its rate, and no latency shows the wait of the I/Os left over."
        group.understated = dict.fromkeys(_due_latencies(group), new_finding("rate-not-reached", message))
        return []
    gap_seconds = job_seconds(group) / sum(flow.ios for side, flow in flows.items() if side not in unpaced)
    is_exact = all(_has_whole_histogram(group, side) for side in flows) and _has_sync_histogram(group)
    timed = _with_syncs(group, flows, is_exact)
    counted = counted_from_due(timed, gap_seconds, depth_of(group), options=group.work.options, unpaced=unpaced)
    before, after = _latencies_us(timed), _latencies_us(counted)
    if is_exact:
        _keep_counted(group, timed, counted)
    findings = _held_back_findings(group, before, after, is_exact)
    all_timed, all_counted = (concurrent([each[side] for side in flows]) for each in (timed, counted))
    if sizes_hide_waits(all_timed, all_counted, group.work.options):
        findings.append(new_finding("untimed-wait", *HIDDEN_BY_SIZES))
        group.understated = dict.fromkeys(_due_latencies(group), findings[-1]) | group.understated
    return findings


def _with_syncs(group: Group, flows: dict[Direction, Flow], is_exact: bool) -> dict[str, Flow]:
    """Returns the flows, with syncs in the writes, and the syncs alone. Unless exact, each is at its slowest."""
    timed: dict[str, Flow] = {}
    for side, flow in flows.items():
        histogram = flow.histogram if is_exact else _at_most(group, side)
        if is_exact and side == "write" and group.sync:
            histogram = add_waits(histogram, group.sync.histogram)
        timed[side] = flow.model_copy(update={"histogram": histogram})
    if group.sync and "write" in flows:
        steps = (_steps_at_most(job.sync.count, _sync_percentiles_us(job.sync)) for job in group.jobs if job.sync.count)
        timed["sync"] = group.sync if is_exact else group.sync.model_copy(update={"histogram": merge_histograms(steps)})
    return timed


def _sync_percentiles_us(sync: SyncFigures) -> list[tuple[float, float]]:
    known = percentiles_us(sync.histogram) or sync.percentiles_us or {"100": sync.latency_mean_us}
    return [*sorted((float(name), value) for name, value in known.items()), (100, max(known.values()))]


def _steps_at_most(ios: int, steps: list[tuple[float, float]]) -> Histogram:
    """Returns the slowest histogram that fits some percentiles, each given with its latency in microseconds."""
    return merge_histograms(
        {max(round(latency_us * 1000), 1): round(ios * (high - low) / 100)}
        for (low, _), (high, latency_us) in pairwise([(0.0, 0.0), *steps])
    )


def _keep_counted(group: Group, timed: dict[str, Flow], counted: dict[str, Flow]) -> None:
    """Gives a group the flows that had waits. The percentiles of writes that were synced stay fio's own."""
    changed = {side: flow for side, flow in counted.items() if flow.histogram != timed[side].histogram}
    for side, flow in group.flows.items():
        if side in changed and side == "write" and group.sync:
            group.flows[side] = flow.model_copy(update={"latency_total_us": changed[side].latency_total_us})
        elif side in changed:
            group.flows[side] = changed[side].model_copy(update={"percentiles_us": {}})
    if "sync" in changed:
        group.sync = changed["sync"].model_copy(update={"percentiles_us": {}})


def _held_back_findings(
    group: Group, before: dict[str, float], after: dict[str, float], is_exact: bool
) -> list[Finding]:
    """Returns a finding if the waits raise a latency. Unless they are counted, the group lists it as too low."""
    raised = [name for name in before if after[name] > before[name] * (1 + _NOTABLE_SHARE)]
    if not raised:
        return []
    named = next((name for name in ("sync.p99", "p99") if name in raised), raised[0])
    what = "the mean latency" if named == "latency" else named
    was, now = (units.format_latency(each[named]) for each in (before, after))
    said = "Slow I/Os kept others from being sent when they were due."
    if is_exact:
        return [new_finding("held-back", f"{said} That wait is counted here: it raised {what} from {was} to {now}.")]
    remedy = "Give json+ output with lat_percentiles=1, or let `flipbench run` measure it."
    finding = new_finding("held-back", f"{said} fio leaves that wait out. With it, {what} may be up to {now}.", remedy)
    group.understated = dict.fromkeys(raised, finding)
    return [finding]


def _has_whole_histogram(group: Group, side: Direction) -> bool:
    median_us = percentiles_us(group.flows[side].histogram, ["50"]).get("50")
    return median_us is not None and median_us > 0 and not omits_submit(group, (side,), "99", median_us)


def _has_sync_histogram(group: Group) -> bool:
    """Returns whether any syncs have a histogram that can be trusted. Under libaio, some versions mistime them."""
    return not group.sync or (bool(group.sync.histogram) and group.work.get("ioengine") != "libaio")


def _latencies_us(flows: dict[str, Flow]) -> dict[str, float]:
    """Returns the latencies of all the reads and writes together, and those of any syncs, by metric."""
    by_prefix = {"": concurrent([flow for side, flow in flows.items() if side != "sync"])}
    if "sync" in flows:
        by_prefix["sync."] = flows["sync"]
    latencies = {}
    for prefix, flow in by_prefix.items():
        latencies[f"{prefix}latency"] = flow.latency_mean_us or 0
        latencies |= {f"{prefix}p{name}": value for name, value in percentiles_us(flow.histogram).items()}
    return latencies


def _at_most(group: Group, way: Way) -> Histogram:
    """Returns the slowest histogram that fits a direction's percentiles, longest I/O and syncs."""
    histogram: Histogram = {}
    for job in group.jobs:
        if not (side := job.sides.get(way)):
            continue
        syncs = way == "write" and job.sync.total_us > 0
        known = percentiles_us(side.histogram) or side.percentiles_us
        # A job may list only its high percentiles, or none.
        known = {"50": min([side.latency_mean_us or 0, *known.values()])} | known
        submit_us = 0 if side.includes_submission else side.submit_mean_us
        steps = [(float(name), value + submit_us) for name, value in known.items()]
        steps = [(0.0, 0.0), *sorted(steps), (100.0, max(side.latency_max_us, *(value for _, value in steps)))]
        for (low, _), (high, latency_us) in pairwise(steps):
            if syncs:
                latency_us += job.sync.percentiles_us.get(f"{min(high, 99.99):g}", job.sync.latency_mean_us)
            ns = max(round(latency_us * 1000), 1)
            histogram[ns] = histogram.get(ns, 0) + max(round(side.ios.value * (high - low) / 100), 1)
    return histogram
