"""The base of targets whose hardware flipbench cannot know, such as a folder or a server given by address."""

from collections.abc import Mapping

from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import Target


class UnmodelledTarget(Target):
    lacks = frozenset({"prices", "limits", "metrics"})

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> None:
        return None

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        return []

    def price_items(self) -> Mapping[str, PriceItem]:
        return {}
