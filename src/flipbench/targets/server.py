"""A file server that a study names by its address. Nothing about it is changed.

An address may lead to one of the account's EFS or FSx file systems. That must then be tagged, and it is leased, priced
and checked for room as if the study had named it by its own kind.
"""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from flipbench.aws.file_servers import AwsFileSystem, file_servers, volume_at
from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.plugins.storage import StorageModel, StorageUse
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.plugins.target_registry import parse_target
from flipbench.targets.efs import storage as efs_storage
from flipbench.targets.ontap import fsx_prices
from flipbench.targets.openzfs import storage as openzfs_storage
from flipbench.targets.room import AcceptFullSsd

if TYPE_CHECKING:
    from flipbench.core.world import World

_FSX_KINDS = {"ONTAP": "fsx-ontap", "OPENZFS": "fsx-openzfs"}
_LABEL = r"[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?"


def _parse_host(value: object) -> str:
    host = units.normalize(value).removesuffix(".")
    if not isinstance(value, str) or len(host) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", host):
        raise ValueError(
            f"{units.shown(value)} is not a host name or an IPv4 address. Write it without a path or port."
        )
    return host


class AddressedServer(Target):
    server: Annotated[str, BeforeValidator(_parse_host)] = Field(description="A host name or an IPv4 address.")
    accept_full_ssd: AcceptFullSsd = False

    lacks = frozenset({"prices", "limits", "metrics"})

    @property
    def network_protocol(self) -> str:
        return self.kind

    @property
    def existing_storage(self) -> str:
        return self.server

    @property
    def nfs_export(self) -> str | None:
        """The path that is mounted. An SMB share's name does not say which volume it is on."""
        return None

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> StorageModel | None:
        own = _by_own_kind(facts.resources)
        return own.storage_model(facts, use) if own else None

    def spaces(self, facts: TargetFacts, files: StudyFiles) -> list[Space]:
        own = _by_own_kind(facts.resources)
        return [space._replace(accepted=self.accept_full_ssd) for space in own.spaces(facts, files)] if own else []

    def measure_space(self, access: TargetContext) -> float:
        own = _by_own_kind(access.facts.resources)
        return own.measure_space(access) if own else 0

    def open(self, access: TargetContext) -> float:
        return self.measure_space(access)

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        return []

    def price_items(self) -> Mapping[str, PriceItem]:
        return {**efs_storage.PRICE_ITEMS, **fsx_prices.PRICE_ITEMS, **openzfs_storage.PRICE_ITEMS}

    def describe_found(self, facts: TargetFacts) -> str:
        if file_system := facts.resources.get("file_system"):
            return f"It is {file_system}, which is tagged flipbench=allowed."
        return super().describe_found(facts)

    def look_up(self, aws: Callable[..., Any]) -> TargetFacts:
        found = [each for each in file_servers(aws) if each.answers_at(self.server)]
        return self._facts_of(aws, found[0]) if found else TargetFacts()

    def discover(self, world: "World", study: str) -> TargetFacts:
        known = file_servers(world.aws) if world.stack else []
        # Several VPCs may use one address, and any of them may be the one that the clients reach.
        found = [each for each in known if each.answers_at(self.server)]
        for each in found:
            if not each.allowed:
                raise FlipbenchError(
                    f"{self.server} is {each.id}, which is not tagged flipbench=allowed. "
                    f"If it may be put under load, run: {each.tagging_command}"
                )
        facts = self._facts_of(world.aws, found[0]) if found else TargetFacts()
        facts.address, facts.subnet = self.server, None
        # Two studies on one server would slow each other, whatever their exports or protocols.
        facts.leases = [f"server:{self.server}", *(f"{'efs' if e.type == 'EFS' else 'fsx'}:{e.id}" for e in found)]
        # Any other name can be resolved only in the clients' network, so they check where it leads.
        facts.refused_addresses = {
            host: each.id
            for each in known
            if each not in found and (each.type == "EFS" or not each.allowed)
            for host in each.subnets
            if re.fullmatch(r"[\d.]+", host)
        }
        return facts

    def _facts_of(self, aws: Callable[..., Any], found: AwsFileSystem) -> TargetFacts:
        resources = {"file_system": found.id}
        fsx_kind = _FSX_KINDS.get(found.type) if found.storage_type == "SSD" else None
        if found.type == "EFS":
            resources["kind"] = "efs"
        elif fsx_kind and self.nfs_export and (volume := volume_at(aws, found, self.server, self.nfs_export)):
            resources |= {"kind": fsx_kind, "volume": volume}
        own = _by_own_kind(resources)
        facts = own.look_up(aws) if own else TargetFacts()
        facts.resources |= resources
        # Any subnet of its own will do for an EFS name, which leads to the mount target in the client's zone.
        if subnet := found.subnets.get(self.server) or min(found.subnets.values(), default=None):
            facts.zone = aws("ec2").describe_subnets(SubnetIds=[subnet])["Subnets"][0]["AvailabilityZone"]
        return facts


def _by_own_kind(resources: Mapping[str, str]) -> Target | None:
    """Returns the same storage as a target of its own kind, if it has one."""
    if "kind" not in resources:
        return None
    key = "file_system" if resources["kind"] == "efs" else "volume"
    return parse_target({"kind": resources["kind"], key: resources[key]})
