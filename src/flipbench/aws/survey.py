"""What a plan can look up on AWS: its storage, its clients and their prices. It reads, and never fails."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from flipbench.aws import sdk
from flipbench.aws.instances import capacities
from flipbench.aws.prices import look_up_prices
from flipbench.core.diagnosis import published
from flipbench.core.errors import Transient, describe
from flipbench.core.formats.inventory import Fleet, Inventory, TargetFacts
from flipbench.core.formats.prices import Prices
from flipbench.core.planning.plan import Plan
from flipbench.core.pricing.estimate import items_needed
from flipbench.core.pricing.rates import Rates
from flipbench.core.study.clients import Clients

# boto3 retries an address that does not answer for a minute; a plan is better without it than that late.
_PATIENCE_SECONDS = 12
_LATE = "AWS did not answer in time."
_Aws = Callable[..., Any]


def survey(plan: Plan, aws: _Aws) -> tuple[Inventory, list[str]]:
    """Returns an inventory with all that could be found, and notices of what could not."""
    region = _region()
    inventory = Inventory(
        targets=[TargetFacts() for _ in plan.rig.targets],
        fleets=[Fleet(capacities=_published(spec)) for spec in plan.rig.fleets],
        prices=Prices(region=region),
    )
    given_up = threading.Event()

    def client(*arguments: str) -> Any:
        if given_up.is_set():
            raise Transient(_LATE)
        return aws(*arguments)

    look_ups = dict(_look_ups(plan, inventory, client, region or ""))
    failures = dict.fromkeys(look_ups, _LATE)
    skipped: list[str] = []

    def look_up_all() -> None:
        # Finding credentials may run a program or call a container's agent, so it too is given up on in time.
        if lack := _missing_access(region):
            skipped.append(f"{lack}, so these were not looked up: {', '.join(look_ups)}.")
            return
        for subject, look_up in look_ups.items():
            try:
                look_up()
                failures[subject] = ""
            except Exception as error:
                failures[subject] = describe(error)

    worker = threading.Thread(target=look_up_all, daemon=True)
    worker.start()
    worker.join(_PATIENCE_SECONDS)
    given_up.set()
    notices = skipped or [f"Could not look up {subject}: {why}" for subject, why in failures.items() if why]
    return inventory.model_copy(deep=True), notices


def _region() -> str | None:
    """Returns the configured region. A profile that cannot be read has none, and `_missing_access` says why."""
    from botocore.exceptions import BotoCoreError

    try:
        region: str | None = sdk.session().region_name
    except BotoCoreError:
        return None
    return region


def _missing_access(region: str | None) -> str | None:
    """Returns why AWS cannot be asked, or None if it can."""
    try:
        if not sdk.has_credentials():
            return "No AWS credentials were found"
    except Exception as error:
        return f"The AWS credentials could not be read ({str(error).rstrip('.')})"
    return None if region else "No AWS region was found"


def _published(spec: Clients | None) -> dict[str, float]:
    return published.client_capacities(spec.instance_type) if spec and not spec.nodes else {}


def _look_ups(plan: Plan, inventory: Inventory, aws: _Aws, region: str) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yields each look-up that a plan needs, with a name for messages.

    Prices come last, since which are needed depends on the rest.
    """
    for name, numbers in _existing_storage(plan).items():
        yield name, partial(_storage, plan, inventory, aws, numbers)
    launched = [(s, fleet) for s, fleet in zip(plan.rig.fleets, inventory.fleets, strict=True) if s and not s.nodes]
    if launched:
        yield (
            f"the limits of {', '.join(sorted({s.instance_type for s, _ in launched}))}",
            partial(_clients, aws, launched),
        )
    yield "prices", partial(_prices, plan, inventory, aws, region)


def _existing_storage(plan: Plan) -> dict[str, list[int]]:
    """Returns each existing volume or file system, with the numbers of the targets that name it."""
    found: dict[str, list[int]] = {}
    for number, target in enumerate(plan.rig.targets):
        if target.existing_storage:
            found.setdefault(target.existing_storage, []).append(number)
    return found


def _storage(plan: Plan, inventory: Inventory, aws: _Aws, numbers: list[int]) -> None:
    """Looks it up for each target, since one may lay out its scratch volume differently from another."""
    for number in numbers:
        inventory.targets[number] = plan.rig.targets[number].look_up(aws)


def _clients(aws: _Aws, launched: list[tuple[Clients, Fleet]]) -> None:
    for spec, fleet in launched:
        types = aws("ec2").describe_instance_types(InstanceTypes=[spec.instance_type])["InstanceTypes"]
        fleet.capacities |= capacities(types[0])


def _prices(plan: Plan, inventory: Inventory, aws: _Aws, region: str) -> None:
    inventory.prices, error = look_up_prices(aws, region, items_needed(Rates(plan, inventory)))
    if error:
        raise Transient(error)
