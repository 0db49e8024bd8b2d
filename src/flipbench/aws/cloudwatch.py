"""Reads a target's series from CloudWatch. All arithmetic is done here, none by metric math."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from flipbench.core.formats.metric_sources import Dimensions, MetricSource
from flipbench.core.formats.server_metrics import SERIES, Series

_QUERIES_PER_CALL = 500
Points = dict[int, float]


def read_series(cloudwatch: Any, target: int, sources: list[MetricSource], start: float, end: float) -> list[Series]:
    """Returns the series that have any point between the two times."""
    periods = {source.name: source.period_seconds for source in sources}
    found = _fetch(cloudwatch, sources, start, end)
    for side in ("read", "write"):
        busy, iops = found.pop(f"{side}_seconds", {}), found.get(f"{side}_iops", {})
        found[f"{side}_latency_us"] = {at: busy[at] / iops[at] * 1e6 for at in busy if iops.get(at)}
    return [
        Series(target=target, name=name, label=label, unit=unit, period_seconds=periods.get(name, 60), points=points)
        for name, (label, unit) in SERIES.items()
        if (points := found.get(name))
    ]


def _fetch(cloudwatch: Any, sources: list[MetricSource], start: float, end: float) -> dict[str, Points]:
    asked = [(source, place) for source in sources for place in source.places]
    queries = [{"Id": f"q{number}", "MetricStat": _statistic(*pair)} for number, pair in enumerate(asked)]
    # Periods are counted from the start, which must therefore be one of the five-minute points.
    window = {
        "StartTime": datetime.fromtimestamp(start - start % 300, UTC),
        "EndTime": datetime.fromtimestamp(end, UTC),
    }
    found: list[Points] = [{} for _ in asked]
    for first in range(0, len(queries), _QUERIES_PER_CALL):
        batch = queries[first : first + _QUERIES_PER_CALL]
        for page in cloudwatch.get_paginator("get_metric_data").paginate(MetricDataQueries=batch, **window):
            for result in page["MetricDataResults"]:
                moments = (round(at.timestamp()) for at in result["Timestamps"])
                found[int(result["Id"][1:])].update(zip(moments, result["Values"], strict=True))
    by_source: dict[str, list[Points]] = defaultdict(list)
    for (source, _), points in zip(asked, found, strict=True):
        by_source[source.name].append(points)
    return {source.name: _combined(source, by_source[source.name]) for source in sources}


def _combined(source: MetricSource, places: list[Points]) -> Points:
    """Combines the series of several resources into one.

    A resource may be silent for as long as it is idle or gone. But where it skips a single point, the combined series
    leaves that point out too.
    """
    step = source.period_seconds
    skipped = {at + step for points in places for at in points if at + step not in points and at + 2 * step in points}
    seconds = step if source.statistic in ("Sum", "SampleCount") else 1
    return {
        at: source.combine([points[at] for points in places if at in points]) / seconds
        for at in sorted({at for points in places for at in points} - skipped)
    }


def _statistic(source: MetricSource, place: Dimensions) -> dict[str, object]:
    dimensions = [{"Name": name, "Value": value} for name, value in place.items()]
    metric = {"Namespace": source.namespace, "MetricName": source.metric, "Dimensions": dimensions}
    return {"Metric": metric, "Period": source.period_seconds, "Stat": source.statistic}
