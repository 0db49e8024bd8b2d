"""What the steps need from the AWS engine."""

from collections.abc import Callable, Mapping

from flipbench.aws import cloudwatch, prices, sdk, zones
from flipbench.core.errors import describe
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem, Prices
from flipbench.core.formats.results import Result
from flipbench.core.formats.server_metrics import Series
from flipbench.core.state.files import Files
from flipbench.core.state.records import Record
from flipbench.core.state.table import Table
from flipbench.core.world import Fleets, Stack, World

_REFUSALS = ("AccessDenied", "AccessDeniedException")


class CloudServices:
    retry_seconds = 10.0
    report_attempts = 3
    lock_folder: str | None = None

    def __init__(self, max_running: int) -> None:
        self.max_running: int | None = max_running

    def in_a_hurry(self) -> bool:
        """Returns False, since no step waits on AWS and so there is nothing to cut short."""
        return False

    def locate(self, facts: TargetFacts) -> None:
        zones.locate(sdk.client, facts)

    def filesystem_at(self, path: str) -> None:
        """Returns None, since the path is on the clients, which no function can see."""

    def look_up_prices(self, items: Mapping[str, PriceItem]) -> Prices:
        region = sdk.client("dynamodb").meta.region_name
        return prices.look_up_prices(sdk.client, region, items)[0]

    def read_series(self, target: int, sources: list[MetricSource], start: float, end: float) -> list[Series]:
        try:
            return cloudwatch.read_series(sdk.client("cloudwatch"), target, sources, start, end)
        except Exception as error:
            if sdk.error_code(error) in _REFUSALS:
                raise PermissionError(describe(error)) from error
            raise

    def publish(
        self, world: World, record: Record, read_result: Callable[[], Result | None], not_restored: list[Finding]
    ) -> None:
        # It words the headline, which no other step needs.
        from flipbench.workflow.engines.cloud import events

        events.publish(world, record, read_result(), not_restored)


def cloud_world(
    table: Table,
    fleets: Fleets,
    open_bundle: Callable[[str], Files],
    wake: Callable[[str], None],
    stack: Stack,
    now: Callable[[], float],
) -> World:
    """Returns a World whose services are AWS's."""
    return World(table, fleets, open_bundle, sdk.client, wake, stack, now, CloudServices(int(stack.max_running)))
