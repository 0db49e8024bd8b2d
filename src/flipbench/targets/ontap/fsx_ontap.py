"""A volume of FSx for NetApp ONTAP. All else is found from its id. `fsx_new` has one that a study creates."""

import time
from collections.abc import Mapping
from typing import Annotated, Literal, assert_never, get_args

from pydantic import Field

from flipbench.core.errors import BadInput, FlipbenchError, Transient
from flipbench.core.formats.inventory import OntapFacts, SpaceFacts, TargetFacts
from flipbench.core.formats.metric_sources import MetricSource
from flipbench.core.formats.prices import PriceItem
from flipbench.core.models import Bytes, Switch, int_between, one_of
from flipbench.core.plugins.checks import CannotCheck, NetworkLocation, TargetCheckup
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import TargetContext
from flipbench.core.study.clients import Clients
from flipbench.core.world import World
from flipbench.targets import fsx_network
from flipbench.targets.ontap import fsx, fsx_metrics, fsx_prices, fsx_scratch, fsx_storage, readiness, scratch, space
from flipbench.targets.ontap.fsx_facts import FsxFacts
from flipbench.targets.ontap.fsx_sizing import Deployment
from flipbench.targets.ontap.nvme_cache import note_nvme_cache
from flipbench.targets.ontap.rest import connect, facts_of
from flipbench.targets.ontap.volume import OntapVolume

_MAX_BLOCK_PAIRS = 6


class FsxOntap(OntapVolume):
    kind: Literal["fsx-ontap"]
    volume: Annotated[str, Field(pattern=r"^fsvol-[0-9a-f]{17}$")] | None = Field(
        None, description="An existing volume's id, `fsvol-…`. Its file system needs the tag flipbench=allowed."
    )
    throughput_capacity: Annotated[int, int_between(1, 10**6)] | None = Field(
        None, description="In place of `volume`: the MBps of a file system that is created for the study."
    )
    deployment: Annotated[Deployment, one_of(*get_args(Deployment))] | None = Field(
        None,
        description="Of the one that is created, `single_az_1` to `multi_az_3`. By default, the first Single-AZ "
        "generation that has its throughput capacity.",
    )
    ssd: Bytes | None = Field(None, description="Of the one that is created: `1t`, the default, to `192t`.")
    ssd_iops: Annotated[int, int_between(1, 10**7)] | None = Field(
        None, description="Of the one that is created. By default, 3 for each GiB of SSD."
    )
    accept_slow_changes: Switch = Field(False, description="Accept the failover and cooldown of `fsx.*` settings.")

    @property
    def existing_storage(self) -> str | None:
        return self.volume

    @property
    def _volume_id(self) -> str:
        assert self.volume, "`check` refuses a target that neither names a volume nor creates one"
        return self.volume

    def check(self, clients: Clients | None) -> None:
        self._check_storage_keys(clients)
        super().check(clients)

    def _check_storage_keys(self, clients: Clients | None) -> None:
        if not self.volume:
            message = "This key is missing. Name a volume, or add throughput_capacity to have a file system created."
            raise BadInput("target.volume", message)
        for key in ("deployment", "ssd", "ssd_iops"):
            if getattr(self, key) is not None:
                message = "This is for a new file system. Remove it, or give throughput_capacity in place of volume."
                raise BadInput(f"target.{key}", message)

    @property
    def _scratch_export_policy(self) -> str:
        return "default"

    def describe(self) -> str:
        return f"{self.scratch_words}{self.volume} over {self.protocol_title}"

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> fsx_storage.FsxSystem:
        return fsx_storage.fsx_system(FsxFacts.of(facts), use)

    def metric_sources(self, facts: TargetFacts) -> list[MetricSource]:
        known = FsxFacts.of(facts)
        return [*fsx_metrics.metric_sources(known)] if known.file_system else []

    def price_items(self) -> Mapping[str, PriceItem]:
        return fsx_prices.PRICE_ITEMS

    def describe_found(self, facts: TargetFacts) -> str:
        return f"{FsxFacts.of(facts).file_system} is available, and tagged flipbench=allowed."

    def network_ends(self, source: NetworkLocation, facts: TargetFacts) -> list[NetworkLocation]:
        return fsx_network.network_ends(source, FsxFacts.of(facts).file_system)

    def look_up(self, aws: fsx.Aws) -> TargetFacts:
        """Looks up the volume's ids and capacities for `plan`, without applying any guard."""
        volume = fsx.volume(aws, self._volume_id)
        system = fsx.file_system(aws, volume.file_system)
        volume = self._in_its_style(volume, system)
        facts = TargetFacts(
            resources={"tiering_policy": volume.tiering_policy}, capacities={"volume_pairs": len(volume.aggregates)}
        )
        note_file_system(facts, system)
        facts.space = SpaceFacts(first_seen_at=time.time())
        space.read_from_fsx(system, volume, facts.space)
        space.read_from_cloudwatch(aws, system, volume.id, facts.space, time.time())
        return facts

    def discover(self, world: World, study: str) -> TargetFacts:
        volume = fsx.volume(world.aws, self._volume_id)
        system, svm = fsx.allowed_file_system(world.aws, volume.file_system), fsx.svm(world.aws, volume.svm)
        self._refuse_unusable(volume)
        volume = self._in_its_style(volume, system)
        if self.block_protocol:
            self._refuse_without_devices(system, volume, svm)
        subnet = world.aws("ec2").describe_subnets(SubnetIds=[system.subnet])["Subnets"][0]
        cluster, own = system.management_host, svm.management.host
        names = [system.id, svm.id, svm.smb.host, svm.nfs.host, *svm.smb.addresses, *svm.nfs.addresses]
        facts = TargetFacts(
            # Its SVMs share servers, disks and caches, so they are one target.
            leases=[f"fsx:{system.id}"],
            zone=subnet["AvailabilityZone"],
            subnet=system.subnet,
            address=self._data_address(svm),
            resources={"svm": svm.id, "tiering_policy": volume.tiering_policy},
            ontap=OntapFacts(
                hosts={own: own, svm.id: own, cluster: cluster, system.id: cluster},
                smb_names=[name for name in dict.fromkeys(names) if name],
                secret=self.admin_secret,
                svm_name=svm.name,
                svm_uuid=svm.uuid,
                share=self.share,
                portals=svm.iscsi.addresses if self.block_protocol else [],
                kerberos_name=svm.smb.host.lower() if self.kerberos_secret and self.protocol == "smb" else None,
            ),
        )
        note_file_system(facts, system)
        _note_volume(facts, volume)
        return facts

    def _in_its_style(self, model: fsx.Volume, system: fsx.FileSystem) -> fsx.Volume:
        """Returns the model as `style` would lay it out: a FlexVol on its first HA pair, or a FlexGroup on all."""
        if self.style == "flexvol":
            return model._replace(aggregates=model.aggregates[:1], constituents=0)
        if self.style == "flexgroup" and not model.constituents:
            aggregates = [f"aggr{number + 1}" for number in range(system.ha_pairs)]
            constituents = scratch.CONSTITUENTS_PER_AGGREGATE * len(aggregates)
            return model._replace(aggregates=aggregates, constituents=constituents)
        return model

    def _refuse_unusable(self, volume: fsx.Volume) -> None:
        if volume.lifecycle in ("CREATING", "PENDING") or not volume.uuid:
            raise Transient(f"{volume.id} is still being created. Try again in a few minutes.")
        faults = {
            f"is {volume.lifecycle.lower()}": volume.lifecycle not in ("CREATED", "AVAILABLE"),
            "is its SVM's root volume": volume.is_root and not self.scratch,
            "is read-only": not volume.writable and not self.scratch,
            "has no junction path": not volume.junction_path and not self.scratch,
        }
        for fault in (fault for fault, found in faults.items() if found):
            raise FlipbenchError(f"{volume.id} {fault}. Name a mounted, writable data volume in target.volume.")

    def _refuse_without_devices(self, system: fsx.FileSystem, volume: fsx.Volume, svm: fsx.Svm) -> None:
        """Raises FlipbenchError if FSx does not offer the block protocol here."""
        title = self.protocol_title
        if self.protocol == "nvme" and system.deployment_type.endswith("_1"):
            raise FlipbenchError(f"{system.id} is of the first generation, which has no {title}. Use protocol: iscsi.")
        if system.ha_pairs > _MAX_BLOCK_PAIRS or not svm.iscsi.addresses:
            raise FlipbenchError(
                f"{svm.id} has no {title} addresses: FSx gives them only up to {_MAX_BLOCK_PAIRS} HA pairs. "
                "Use NFS or SMB, or another file system."
            )
        if volume.constituents:
            raise FlipbenchError(
                f"{volume.id} is a FlexGroup, and a scratch volume like it could hold no device for {title}. "
                "Set target.style: flexvol."
            )

    def _data_address(self, svm: fsx.Svm) -> str:
        match self.protocol:
            case "nfs":
                return svm.nfs.host
            case "smb":
                return self._smb_address(svm)
            case "iscsi" | "nvme":
                return svm.iscsi.addresses[0]
            case _:
                assert_never(self.protocol)

    def _smb_address(self, svm: fsx.Svm) -> str:
        if self.smb_secret:
            # Only the domain's DNS knows the SMB name, and a workgroup server has no SMB endpoint at all.
            return [*svm.smb.addresses, svm.nfs.host][0]
        if not svm.smb.host:
            raise FlipbenchError(f"{svm.id} is in no domain, so Kerberos cannot work. Add target.smb_secret.")
        return [*svm.smb.addresses, svm.smb.host][0] if self.kerberos_secret else svm.smb.host

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        super().checks(access, checkup)
        if not self.admin_secret and self._writes_as_root and self._look_at_volume(access) == "ntfs":
            checkup.run("Security style", _advise_on_ntfs)

    def _look_at_volume(self, access: TargetContext) -> str:
        return (fsx.volume(access.world.aws, self._volume_id).security_style or "").lower()

    def _inspect(self, access: TargetContext) -> None:
        # The study may have queued for hours, behind one that had changed the capacities.
        system = fsx.allowed_file_system(access.world.aws, FsxFacts.of(access.facts).file_system)
        note_file_system(access.facts, system)
        super()._inspect(access)

    def _open(self, access: TargetContext) -> float:
        api = connect(access) if self.has_admin_login else None
        if self.scratch:
            system = fsx.file_system(access.world.aws, FsxFacts.of(access.facts).file_system)
            model = self._in_its_style(self._model(access), system)
            if model.security_style:
                model = model._replace(security_style=self.scratch_security_style(model.security_style.lower()).upper())
            if (made := fsx_scratch.make_volume(access, model, self._scratch_bytes)) is None:
                return fsx_scratch.POLL_SECONDS
            _note_volume(access.facts, made)
        if api:
            note_nvme_cache(access)
        if api and self.protocol == "smb":
            self._open_share(api, access)
        return 0

    def _model(self, access: TargetContext) -> fsx.Volume:
        """Returns the volume that a scratch volume is made like."""
        return fsx.volume(access.world.aws, self._volume_id)

    @property
    def _scratch_bytes(self) -> int:
        return scratch.SIZE_BYTES

    def _read_space(self, access: TargetContext, known: SpaceFacts) -> None:
        """Asks ONTAP, and CloudWatch only where the study has no account that sees aggregates."""
        aws = access.world.aws
        system = fsx.file_system(aws, FsxFacts.of(access.facts).file_system)
        if not known.first_seen_at:
            space.read_from_fsx(system, self._in_its_style(fsx.volume(aws, self._volume_id), system), known)
        if not (self.admin_secret and space.read_from_ontap(access, known)):
            space.read_from_cloudwatch(aws, system, access.facts.resources["volume"], known, access.world.now())

    def _delete_scratch(self, access: TargetContext) -> float:
        try:
            if facts_of(access).scratch_begun:
                scratch.delete_share(connect(access), access)
                facts_of(access).scratch_begun = False
        finally:
            # The volume needs no ONTAP login to go.
            wait_seconds = fsx_scratch.delete_volume(access)
        return wait_seconds


def _advise_on_ntfs() -> str:
    raise CannotCheck(f"Without target.admin_secret, ONTAP's name mappings cannot be seen. {readiness.NTFS_ADVICE}")


def note_file_system(facts: TargetFacts, system: fsx.FileSystem) -> None:
    facts.resources |= {
        "file_system": system.id,
        "deployment_type": system.deployment_type,
        "created_at": system.created_at,
        "region": system.arn.split(":")[3],
    }
    facts.capacities |= {
        "throughput_mbps": system.throughput_mbps,
        "ha_pairs": system.ha_pairs,
        "ssd_iops": system.ssd_iops,
        "ssd_gib": system.ssd_gib,
    }
    facts.windows = system.windows
    pairs = f" × {system.ha_pairs} HA pairs" if system.ha_pairs > 1 else ""
    facts.environment |= {
        "Deployment type": system.deployment_type,
        "Throughput capacity before the study": f"{system.throughput_mbps:,} MBps{pairs}",
        "SSD before the study": f"{system.ssd_gib:,} GiB, {system.ssd_iops:,} IOPS",
    }


def _note_volume(facts: TargetFacts, volume: fsx.Volume) -> None:
    assert facts.ontap
    facts.resources["volume"], facts.path = volume.id, volume.junction_path
    facts.ontap.volume_name, facts.ontap.volume_uuid = volume.name, volume.uuid
    # Each HA pair has one aggregate.
    facts.capacities["volume_pairs"] = len(volume.aggregates)
