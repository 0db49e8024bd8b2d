"""A file server that a study names by its address. Nothing about it is changed.

An address may lead to one of the account's EFS or FSx file systems. That must then be tagged, and it is leased, priced
and checked for room as if the study had named it by its own kind.
"""

import re
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from flipbench.aws.file_servers import AwsFileSystem, file_servers, volume_at
from flipbench.core import units
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import SpaceFacts, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.plugins.storage import StorageModel, StorageUse
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.plugins.target_registry import parse_target
from flipbench.targets import addresses, room
from flipbench.targets.efs import storage as efs_storage
from flipbench.targets.ontap import fsx, fsx_prices
from flipbench.targets.ontap import space as ontap_space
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
    def server_to_mount(self) -> str:
        return self.server

    @property
    def nfs_export(self) -> str | None:
        """The path that is mounted. An SMB share's name does not say which volume it is on."""
        return None

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> StorageModel | None:
        own = _by_own_kind(facts.resources)
        return own.storage_model(facts, use) if own else None

    def spaces(self, facts: TargetFacts, files: StudyFiles) -> list[Space]:
        if own := _by_own_kind(facts.resources):
            return [space._replace(accepted=self.accept_full_ssd) for space in own.spaces(facts, files)]
        if not facts.space:
            return []
        kept_bytes = room.snapshot_bytes(facts, files, facts.space.snapshot_schedules)
        ssd = room.ssd_space(facts, self.describe(), files.total_bytes, kept_bytes, self.accept_full_ssd)
        return [ssd._replace(fewer_snapshots="name the volume under `kind: fsx-ontap`, which reads its policy")]

    def space_warnings(self, facts: TargetFacts) -> list[Finding]:
        own = _by_own_kind(facts.resources)
        return own.space_warnings(facts) if own else []

    def measure_space(self, access: TargetContext) -> float:
        if own := _by_own_kind(access.facts.resources):
            return own.measure_space(access)
        if access.facts.space:
            _read_ontap_ssd(access.world.aws, access.facts, access.world.now())
        return 0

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
        found = addresses.allowed_at(known, self.server)
        facts = self._facts_of(world.aws, found[0]) if found else TargetFacts()
        facts.address, facts.subnet = self.server, None
        # Two studies on one server would slow each other, whatever their exports or protocols.
        facts.leases = [f"server:{self.server}", *(f"{'efs' if e.type == 'EFS' else 'fsx'}:{e.id}" for e in found)]
        # Under a name that is not recognised here, these would be neither priced nor checked for room.
        facts.refused_addresses = addresses.refused_addresses(
            known, self.server, lambda each: each.type in ("EFS", *_FSX_KINDS)
        )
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
        if found.type == "ONTAP" and not own:
            _read_ontap_ssd(aws, facts, time.time())
        # Any subnet of its own will do for an EFS name, which leads to the mount target in the client's zone.
        if subnet := found.subnets.get(self.server) or min(found.subnets.values(), default=None):
            facts.zone = aws("ec2").describe_subnets(SubnetIds=[subnet])["Subnets"][0]["AvailabilityZone"]
        return facts


def _read_ontap_ssd(aws: Callable[..., Any], facts: TargetFacts, now: float) -> None:
    """Notes how full an FSx for ONTAP's SSD is, where the volume is not known, as behind an SMB share."""
    system = fsx.file_system(aws, facts.resources["file_system"])
    facts.space, facts.windows = facts.space or SpaceFacts(), system.windows
    ontap_space.read_for_unknown_volume(aws, system, facts.space, now)
    facts.space.note_first_look(now)


def _by_own_kind(resources: Mapping[str, str]) -> Target | None:
    """Returns the same storage as a target of its own kind, if it has one."""
    if "kind" not in resources:
        return None
    key = "file_system" if resources["kind"] == "efs" else "volume"
    return parse_target({"kind": resources["kind"], key: resources[key]})
