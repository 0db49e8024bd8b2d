"""CloudWatch's latest figures of space and connections for FSx. Any other query goes on to moto."""

import datetime

_NAMES = {"StorageCapacity", "StorageUsed", "UsedStorageCapacity", "FreeDataStorageCapacity", "ClientConnections"}


class FsxGauges:
    service = "cloudwatch"
    passes_on = True

    def __init__(self):
        self._values = {}

    def set(self, metric, value, **dimensions):
        """Inexact dimensions find nothing, and nor does a value of None."""
        self._values[metric, frozenset(dimensions.items())] = value

    def GetMetricData(self, request):
        metrics = {query["Id"]: query["MetricStat"]["Metric"] for query in request["MetricDataQueries"]}
        if any(metric["MetricName"] not in _NAMES for metric in metrics.values()):
            return self.aws.moto("cloudwatch", "GetMetricData", request)
        results = []
        for query, metric in metrics.items():
            dimensions = frozenset((place["Name"], place["Value"]) for place in metric["Dimensions"])
            value = self._values.get((metric["MetricName"], dimensions))
            points = {"Timestamps": [], "Values": []}
            if value is not None:
                points = {"Timestamps": [request["EndTime"] - datetime.timedelta(minutes=2)], "Values": [float(value)]}
            results.append({"Id": query, "StatusCode": "Complete"} | points)
        return {"MetricDataResults": results}
