"""A volume on an FSx for NetApp ONTAP file system that the study creates, and deletes again."""

import logging
from functools import partial

from flipbench.aws import network
from flipbench.aws.tags import GENERATED_PREFIX
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError, Transient
from flipbench.core.formats.inventory import OntapFacts, SpaceFacts, TargetFacts
from flipbench.core.models import Switch
from flipbench.core.plugins.checks import NetworkLocation, TargetCheckup
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.plugins.storage import StorageUse
from flipbench.core.plugins.target import NewServer, TargetContext
from flipbench.core.study.clients import Clients
from flipbench.core.world import World
from flipbench.targets import creation, fsx_creation, room
from flipbench.targets.ontap import (
    devices,
    fsx,
    fsx_passwords,
    fsx_provisioning,
    fsx_storage,
    scratch,
    space,
    workgroup,
)
from flipbench.targets.ontap.fsx_facts import FsxFacts
from flipbench.targets.ontap.fsx_ontap import FsxOntap, note_file_system
from flipbench.targets.ontap.fsx_sizing import Sizing
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import connect, facts_of

# With the SVM and a volume. These are estimates; none was measured on an account.
_CREATION_SECONDS, _DELETION_SECONDS = (1200, 2700), (600, 1800)
# AWS gives ONTAP's own share of the SSD as up to 16%.
_USABLE_SHARE = 0.84
_REST_PORT = 443


class NewFsxOntap(FsxOntap):
    """What `kind: fsx-ontap` is when it has a `throughput_capacity`."""

    scratch: Switch = True

    @property
    def sizing(self) -> Sizing:
        assert self.throughput_capacity, "the registry chooses this class by that key"
        return Sizing.of(self.throughput_capacity, self.deployment, self.ssd, self.ssd_iops)

    @property
    def new_server(self) -> NewServer:
        return NewServer(self.sizing.describe(), _CREATION_SECONDS, _DELETION_SECONDS)

    @property
    def has_admin_login(self) -> bool:
        return True

    @property
    def client_secrets(self) -> list[str]:
        """The rest of the name is known only once the study runs."""
        return [GENERATED_PREFIX] if self.protocol == "smb" else []

    def describe(self) -> str:
        style = {None: "", "flexvol": "a FlexVol on ", "flexgroup": "a FlexGroup on "}[self.style]
        return f"{style}a new {self.sizing.describe()} over {self.protocol_title}"

    def describe_found(self, facts: TargetFacts) -> str:
        return "The study creates it, with passwords of its own."

    def _check_storage_keys(self, clients: Clients | None) -> None:
        if self.volume:
            raise BadInput(
                "target.throughput_capacity",
                "This creates a file system, and target.volume names an existing one. Keep one of them. "
                "To resize an existing one, use the setting fsx.throughput_capacity.",
            )
        for key in ("admin_secret", "smb_secret", "share", "accept_slow_changes"):
            if getattr(self, key):
                message = "This is for an existing volume. A new file system has its own logins and share. Remove it."
                raise BadInput(f"target.{key}", message)
        if self.kerberos_secret:
            message = "A new file system is in no domain. Remove this, or name an existing volume."
            raise BadInput("target.kerberos_secret", message)
        if not self.scratch:
            raise BadInput("target.scratch", "A new file system is always deleted afterwards. Remove this.")
        self.sizing.check()
        if self.protocol == "nvme" and self.sizing.deployment_type.endswith("_1"):
            message = "The first generation has no NVMe/TCP. Use protocol: iscsi, or a throughput_capacity such as 384."
            raise BadInput("target.protocol", message)
        fsx_creation.check_clients(clients)

    def storage_model(self, facts: TargetFacts, use: StorageUse) -> fsx_storage.FsxSystem:
        sizing, known = self.sizing, FsxFacts.of(facts)
        known = known._replace(
            deployment_type=sizing.deployment_type,
            throughput_mbps=sizing.throughput_mbps,
            ssd_gib=sizing.ssd_gib,
            ssd_iops=sizing.ssd_iops,
        )
        return fsx_storage.fsx_system(known, use, is_new=True)

    def spaces(self, facts: TargetFacts, files: StudyFiles) -> list[Space]:
        empty = SpaceFacts(ssd_bytes=round(_USABLE_SHARE * self.sizing.ssd_gib * units.GIB), ssd_used_bytes=0)
        known = (facts.space or empty).model_copy(update={"volume_bytes": self._scratch_bytes})
        # Targets share an SSD by its name, which they need before the file system has an id.
        named = facts.model_copy(update={"space": known, "resources": {"file_system": self.new_server.name}})
        remedy = f"{room.LESS_DATA}, or raise target.ssd."
        return [found._replace(remedy=remedy) for found in super().spaces(named, files)]

    def discover(self, world: World, study: str) -> TargetFacts:
        facts = fsx_creation.initial_facts(world)
        facts.leases, facts.ontap = [f"fsx:new-{study}"], OntapFacts()
        return facts

    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        checkup.run("New file system", partial(self._check_subnets, access))
        for subnet in checkup.relay_subnets:
            checkup.run("Relay to ONTAP", partial(_check_relay, access.facts, subnet, checkup.relay_security_group))

    def _check_subnets(self, access: TargetContext) -> str:
        subnets = fsx_provisioning.subnets_to_use(self.sizing, fsx_creation.choose_subnets(access))
        return f"It would be in {' and '.join(subnets)}. Only a study can show that FSx has the capacity and quota."

    def network_ends(self, source: NetworkLocation, facts: TargetFacts) -> list[NetworkLocation]:
        return fsx_creation.network_ends(source, facts)

    def open(self, access: TargetContext) -> float:
        if "svm" not in access.facts.resources:
            if (svm := fsx_provisioning.provide(access, self.sizing)) is None:
                return fsx_creation.keep_waiting(access)
            self._note_server(access, svm)
        if wait_seconds := super().open(access):
            fsx_creation.keep_waiting(access)
            return wait_seconds
        return creation.stop_waiting(access)

    def _note_server(self, access: TargetContext, svm: fsx.Svm) -> None:
        facts = access.facts
        system = fsx.file_system(access.world.aws, facts.resources["file_system"])
        note_file_system(facts, system)
        facts.resources |= {"svm": svm.id, "tiering_policy": "none"}
        # A workgroup server has no SMB endpoint of its own.
        facts.address = svm.iscsi.addresses[0] if self.block_protocol else svm.nfs.host
        facts.ontap = OntapFacts(
            hosts={fsx_passwords.SERVER: system.management_host},
            smb_names=[fsx_passwords.SERVER],
            secret=fsx_passwords.secret_name(access, "admin"),
            smb_secret=fsx_passwords.secret_name(access, "smb") if self.protocol == "smb" else None,
            svm_name=svm.name,
            svm_uuid=svm.uuid,
            portals=svm.iscsi.addresses if self.block_protocol else [],
        )

    def _inspect(self, access: TargetContext) -> None:
        """Logs in, and for SMB gives the SVM a server."""
        api = connect(access)
        if "ONTAP version" not in access.facts.environment:
            access.facts.environment["ONTAP version"] = api.log_in()
        if self.protocol == "smb":
            workgroup.add_server(api, facts_of(access).svm_uuid, fsx_passwords.read(access, "smb"))

    def _model(self, access: TargetContext) -> fsx.Volume:
        """Returns a volume that stores data as it is written, and keeps it on SSD."""
        return fsx.Volume(
            id="",
            name="",
            uuid="",
            file_system=access.facts.resources["file_system"],
            svm=access.facts.resources["svm"],
            lifecycle="CREATED",
            failure="",
            junction_path="",
            writable=True,
            is_root=False,
            security_style="NTFS" if self.protocol == "smb" else "UNIX",
            efficient=False,
            tiering_policy="none",
            aggregates=["aggr1"],
            constituents=0,
            snapshot_policy="none",
            size_bytes=self._scratch_bytes,
        )

    @property
    def _scratch_bytes(self) -> int:
        return max(scratch.SIZE_BYTES, self.sizing.ssd_gib * units.GIB)

    def _read_space(self, access: TargetContext, known: SpaceFacts) -> None:
        space.read_from_ontap(access, known)

    def destroy(self, access: TargetContext) -> float:
        wait_seconds = fsx_creation.delete(access, partial(self._empty, access))
        if not wait_seconds and fsx_creation.first_user(access).number == access.number:
            fsx_passwords.delete_all(access)
        return wait_seconds

    def _empty(self, access: TargetContext, file_system: str) -> bool:
        """Deletes what the target has in the file system. Shares and policies go with the SVM."""
        try:
            if self.block_protocol and devices.delete_all(access, self.block_protocol):
                return False
        except Postponed:
            return False
        except (FlipbenchError, Transient):
            # The file system is billed meanwhile, so FSx is asked all the same. It says if a device is in its way.
            logging.getLogger("flipbench").info("ONTAP did not delete the study's devices", exc_info=True)
        return fsx_provisioning.delete_contents(access, file_system)


def _check_relay(facts: TargetFacts, subnet: str, security_group: str) -> str:
    relay = network.in_subnet(subnet, [security_group])
    return network.check_path(relay, [relay._replace(groups=(facts.resources["security_group"],))], None, [_REST_PORT])
