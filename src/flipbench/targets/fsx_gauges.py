"""The latest of an FSx file system's levels in CloudWatch, such as its space and its connections."""

import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

_OLDEST_SECONDS = 1800
# By any key of small letters and underscores: a metric's name, and its dimensions.
Metrics = Mapping[str, tuple[str, Mapping[str, str]]]


def latest(aws: Callable[..., Any], metrics: Metrics, now: float, statistic: str = "Average") -> dict[str, int]:
    """Returns each metric's newest value. One with none in the last half hour is left out."""
    queries = [
        {
            "Id": key,
            "MetricStat": {
                "Metric": {
                    "Namespace": "AWS/FSx",
                    "MetricName": name,
                    "Dimensions": [{"Name": place, "Value": value} for place, value in dimensions.items()],
                },
                "Period": 60,
                "Stat": statistic,
            },
        }
        for key, (name, dimensions) in metrics.items()
    ]
    reply = aws("cloudwatch").get_metric_data(
        MetricDataQueries=queries,
        StartTime=datetime.fromtimestamp(now - _OLDEST_SECONDS, UTC),
        EndTime=datetime.fromtimestamp(now, UTC),
        ScanBy="TimestampDescending",
    )
    return {found["Id"]: round(found["Values"][0]) for found in reply["MetricDataResults"] if found["Values"]}


def latest_if_readable(
    aws: Callable[..., Any], metrics: Metrics, now: float, statistic: str = "Average"
) -> dict[str, int]:
    """Returns what `latest` does, or nothing if CloudWatch fails, for a caller that has other figures to go by."""
    try:
        return latest(aws, metrics, now, statistic)
    except Exception:
        logging.getLogger("flipbench").info("CloudWatch did not give %s", ", ".join(metrics), exc_info=True)
        return {}
