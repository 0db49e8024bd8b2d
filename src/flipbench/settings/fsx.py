"""`fsx.*`: a file system's capacities. They take too long to change for arms to take turns."""

import json
import re
from collections.abc import Mapping

from pydantic import JsonValue

from flipbench.aws.sdk import error_code
from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.trials import Proof
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.setting import BlockEvidence, Setting
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.settings.ontap.field import refuse_if_others
from flipbench.targets.fsx_creation import REFUSALS
from flipbench.targets.ontap import fsx, fsx_limits
from flipbench.targets.ontap.fsx_limits import MAX_IOPS_PER_GIB, TOP_GIB, TOP_IOPS, TOP_MBPS
from flipbench.targets.ontap.fsx_ontap import FsxOntap
from flipbench.targets.ontap.rest import connect, facts_of

_POLL_SECONDS = 60
_LONGEST_WAIT_SECONDS = 1800
# How long an update that was asked for may go unlisted, and how far our clock may be ahead of FSx's.
_UNLISTED_SECONDS = 120
_SKEW_SECONDS = 5
# Twelve HA pairs of the third generation.
_MAX_IOPS = 12 * 720_000
# FSx answers BadRequest both during a cooldown and to a value that it will never take, such as with
# "Invalid SSD IOPS provided". Only the words tell them apart, and a refusal that is unclear is waited out.
_OF_A_VALUE = re.compile(r"invalid|not (a )?valid|unsupported|not supported|must be|exceed|maximum|minimum", re.I)
_OF_A_TIME = re.compile(r"hour|minute|wait|recent|progress|pending|cool|later|until", re.I)
_COOLDOWN = (
    "FSx may then refuse any change of throughput, IOPS or storage for 6 hours. The next level waits that out with "
    "its clients running; so does the restore, without them, while the changed capacity is billed."
)


class _Capacity(Setting):
    cooldown_seconds = 6 * 3600
    # What a change does, for `plan`.
    effect: str

    def value_in(self, system: fsx.FileSystem) -> Value:
        raise NotImplementedError

    def configuration(self, value: Value) -> dict[str, JsonValue]:
        raise NotImplementedError

    def refuse_impossible(self, system: fsx.FileSystem, value: Value) -> None:
        raise NotImplementedError

    def check_arm(self, access: TargetContext, settings: Mapping[str, Value]) -> None:
        system = _system(access)
        if settings[self.name] != self.value_in(system):
            self.refuse_impossible(system, settings[self.name])

    def guard(self, access: TargetContext, value: Value) -> None:
        self.refuse_impossible(_system(access), value)

    def applies_to(self, target: Target) -> bool:
        return isinstance(target, FsxOntap) and not target.new_server

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        if not isinstance(target, FsxOntap):
            raise ValueError("This needs a target of kind fsx-ontap. Remove it, or move it to such an arm.")
        if target.new_server:
            key = self.name.replace("fsx.", "target.")
            raise ValueError(f"A new file system is made at its size. Give each arm a {key} in place of this.")
        if not target.accept_slow_changes:
            raise ValueError(f"{self.effect} {_COOLDOWN} To accept that, set target.accept_slow_changes: true.")

    def notice(self, target: Target) -> str:
        return f"{self.name}: {self.effect} {_COOLDOWN}"

    def read(self, access: TargetContext) -> Value:
        return self.value_in(_system(access))

    def busy(self, access: TargetContext) -> float:
        system, now = _system(access), access.world.now()
        unlisted = any(
            now < asked_at + _UNLISTED_SECONDS and not _since(system, asked_at)
            for key, asked_at in facts_of(access).updates.items()
            if key.startswith("fsx.")
        )
        changing = system.lifecycle == "UPDATING" or any(update.under_way for update in system.updates)
        return _POLL_SECONDS if unlisted or changing else 0

    def apply(self, access: TargetContext, value: Value) -> float:
        system, now = _system(access), access.world.now()
        asked, key = facts_of(access).updates, f"{self.name}={text_of(value)}"
        if key in asked and (updates := _since(system, asked[key])) and updates[-1].failed:
            del asked[key]
            access.save()
            reason = updates[-1].failure.rstrip(".")
            raise FlipbenchError(
                f"FSx could not change {self.name} to {value}: {reason}. See its updates in the console."
            )
        asked[key] = now
        access.save()
        try:
            access.world.aws("fsx").update_file_system(
                FileSystemId=system.id, OntapConfiguration=self.configuration(value)
            )
        except Exception as error:
            if error_code(error) not in REFUSALS:
                raise
            del asked[key]
            access.save()
            # FSx's documents disagree on which changes have a cooldown, so it is waited for only once FSx refuses.
            changed_at = [update.requested_at for update in system.updates if update.of_capacity and not update.failed]
            left = max(changed_at, default=-float("inf")) + self.cooldown_seconds + self.slow_seconds - now
            if left > 0 and error_code(error) == "BadRequest" and not _refuses_value(error):
                return min(max(left - self.slow_seconds, 5 * _POLL_SECONDS), _LONGEST_WAIT_SECONDS)
            raise FlipbenchError(
                f"FSx refused {self.name}: {value}. {error} Put that right, or change the study."
            ) from None
        return _POLL_SECONDS

    def prove(self, access: TargetContext, value: Value, block: BlockEvidence) -> Proof:
        system = _system(access)
        found = self.value_in(system)
        moved = any(u.of_capacity and (u.under_way or u.requested_at > block.sent_at) for u in system.updates)
        evidence = f"read back as {found}"
        if moved:
            evidence += ", but the file system was updated during the block"
        return Proof(setting=self.name, wanted=value, proved=found == value and not moved, evidence=evidence)

    def manual_fix(self, access: TargetContext, value: Value) -> str:
        where = f"--region {access.facts.resources['region']} --file-system-id {access.facts.resources['file_system']}"
        return f"aws fsx update-file-system {where} --ontap-configuration '{json.dumps(self.configuration(value))}'"


class ThroughputCapacity(_Capacity):
    name = "fsx.throughput_capacity"
    description = "MBps for each HA pair."
    effect = "Each change replaces the file servers by failover and failback, in about 30 minutes."
    order = -20
    slow_seconds = 1800

    def parse(self, value: Value) -> int:
        text = units.normalize(value).removesuffix("mbps").strip()
        return int(units.parse_word(text, tuple(map(str, fsx_limits.THROUGHPUT_LEVELS))))

    def value_in(self, system: fsx.FileSystem) -> int:
        return system.throughput_mbps

    def configuration(self, value: Value) -> dict[str, JsonValue]:
        return {"ThroughputCapacityPerHAPair": value}

    def check(self, target: Target, clients: Clients | None, value: Value) -> None:
        super().check(target, clients, value)
        if isinstance(target, FsxOntap) and not target.admin_secret and not target.disturb_others:
            raise ValueError(
                "A failover reaches every client, and only ONTAP knows who is connected. "
                "Add target.admin_secret, or set target.disturb_others: true."
            )

    def guard(self, access: TargetContext, value: Value) -> None:
        super().guard(access, value)
        _refuse_if_clients_are_hidden(access, _system(access))
        refuse_if_others(access, self.name, "server")

    def refuse_impossible(self, system: fsx.FileSystem, value: Value) -> None:
        generation = _generation(system)
        offered = generation.servers if generation else {}
        levels = [level for level in offered if system.ha_pairs == 1 or level >= 1536]
        if levels and value not in levels:
            message = f"{system.id} ({system.deployment_type}) cannot have {self.name}: {value}."
            raise FlipbenchError(f"{message} Use one of: {', '.join(map(str, levels))}.")
        if value == TOP_MBPS and (system.ssd_gib < TOP_GIB or system.ssd_iops < TOP_IOPS):
            raise FlipbenchError(
                f"{self.name}: {value} needs {TOP_GIB:,} GiB of SSD and {TOP_IOPS:,} IOPS, and {system.id} has "
                f"{system.ssd_gib:,} and {system.ssd_iops:,}. Raise them before the study, or use a lower level."
            )


class SsdIops(_Capacity):
    name = "fsx.ssd_iops"
    description = "Provisioned SSD IOPS, or `automatic` for 3 per GiB."
    effect = "Each change takes some minutes, with no failover."
    order = -10
    slow_seconds = 600

    def parse(self, value: Value) -> Value:
        if units.normalize(value) == "automatic":
            return "automatic"
        try:
            return units.parse_count(value, 3072, _MAX_IOPS)
        except ValueError as error:
            raise ValueError(f"{str(error).rstrip('.')}, or `automatic`.") from None

    def value_in(self, system: fsx.FileSystem) -> Value:
        return "automatic" if system.automatic_iops else system.ssd_iops

    def configuration(self, value: Value) -> dict[str, JsonValue]:
        if value == "automatic":
            return {"DiskIopsConfiguration": {"Mode": "AUTOMATIC"}}
        return {"DiskIopsConfiguration": {"Mode": "USER_PROVISIONED", "Iops": value}}

    def refuse_impossible(self, system: fsx.FileSystem, value: Value) -> None:
        if isinstance(value, int) and value < 3 * system.ssd_gib:
            message = f"{system.id} has {system.ssd_gib:,} GiB of SSD, and FSx provisions at least 3 IOPS for each."
            raise FlipbenchError(f"{message} Set {self.name} to {3 * system.ssd_gib} or more.")
        iops = value if isinstance(value, int) else 3 * system.ssd_gib
        generation = _generation(system)
        most = generation.max_ssd_iops * system.ha_pairs if generation else _MAX_IOPS
        most = min(most, MAX_IOPS_PER_GIB * system.ssd_gib)
        if isinstance(value, int) and value > most:
            raise FlipbenchError(f"{system.id} can have at most {most:,} IOPS. Lower {self.name}.")
        if system.throughput_mbps == TOP_MBPS and iops < TOP_IOPS:
            raise FlipbenchError(f"At {TOP_MBPS} MBps, {system.id} needs {TOP_IOPS:,} IOPS. Raise {self.name}.")


def _refuses_value(error: Exception) -> bool:
    """Returns whether FSx's refusal is of the value itself, so that no wait would help."""
    return bool(_OF_A_VALUE.search(str(error))) and not _OF_A_TIME.search(str(error))


def _refuse_if_clients_are_hidden(access: TargetContext, system: fsx.FileSystem) -> None:
    """Refuses a failover if the account cannot see all the clients that it would disturb.

    An SVM's account cannot see the clients of the other SVMs, which a failover reaches too.
    """
    assert isinstance(access.target, FsxOntap)
    if access.target.disturb_others or not connect(access).sees_one_svm:
        return
    if fsx.count_svms(access.world.aws, system.id) > 1:
        raise FlipbenchError(
            f"A failover reaches every SVM of {system.id}, and the account in target.admin_secret sees the clients "
            "of only one. Use fsxadmin, or set target.disturb_others: true."
        )


def _system(access: TargetContext) -> fsx.FileSystem:
    return fsx.file_system(access.world.aws, access.facts.resources["file_system"])


def _generation(system: fsx.FileSystem) -> fsx_limits.Generation | None:
    region = system.arn.split(":")[3]
    return fsx_limits.generation_of(system.deployment_type, region, system.created_at)


def _since(system: fsx.FileSystem, asked_at: float) -> list[fsx.Update]:
    """Oldest first."""
    return sorted(u for u in system.updates if u.of_capacity and u.requested_at >= asked_at - _SKEW_SECONDS)


SETTINGS: list[Setting] = [ThroughputCapacity(), SsdIops()]
