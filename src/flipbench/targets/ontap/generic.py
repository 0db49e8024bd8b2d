"""A volume of any ONTAP, by address: mounted by the study's clients, or already mounted on this machine."""

import contextlib
import os
import posixpath
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, JsonValue

from flipbench.aws.file_servers import file_servers
from flipbench.aws.sdk import error_code
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, OntapFacts, TargetFacts
from flipbench.core.formats.tasks import DirectoryMount, Mount
from flipbench.core.plugins.target import TargetContext
from flipbench.core.study.clients import Clients
from flipbench.core.world import World
from flipbench.targets import addresses
from flipbench.targets.names import AdminSecretName
from flipbench.targets.ontap import contents, credentials, exports, fsx, scratch
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import POLL_SECONDS, Api, connect, facts_of
from flipbench.targets.ontap.volume import OntapVolume
from flipbench.targets.smb_secret import check_smb_secret_file
from flipbench.targets.unmodelled import UnmodelledTarget

Host = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9._-]{0,251}[a-z0-9])?$"), BeforeValidator(units.normalize)]
OntapName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,202}$")]
_IPV4 = re.compile(r"[\d.]+")
_FSX_HOST = re.compile(r"\b(fs-[0-9a-f]{8,})\.fsx\.")
_FSX_CLUSTER = re.compile(r"FsxId([0-9a-f]{8,})")


class Ontap(OntapVolume, UnmodelledTarget):
    kind: Literal["ontap"]
    address: Host = Field(description="The management name or address of the cluster or the SVM.")
    svm: OntapName = Field(description="The SVM's name.")
    volume: OntapName = Field(description="The volume's name.")
    admin_secret: AdminSecretName = Field(description="The login for ONTAP's REST API.")
    server: Host | None = Field(None, description="What clients mount; by default `address`.")
    path: Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")] | None = Field(
        None, description="For a local study: where the volume is mounted on this machine."
    )

    @property
    def runs_locally(self) -> bool:
        return self.path is not None

    @property
    def server_to_mount(self) -> str | None:
        return None if self.path else self.server or self.address

    @property
    def local_path(self) -> str | None:
        return self.path

    @property
    def network_protocol(self) -> str | None:
        return None if self.path else self.protocol

    @property
    def node_login_server(self) -> str | None:
        return self.server or self.address if self.protocol == "smb" and not self.client_secrets else None

    def describe(self) -> str:
        where = f"at {self.path}" if self.path else f"over {self.protocol_title}"
        return f"{self.scratch_words}{self.svm}:{self.volume} on {self.address} {where}"

    def check(self, clients: Clients | None) -> None:
        if self.path and clients:
            raise BadInput("target.path", "This is for local studies; clients mount the volume themselves. Remove it.")
        if self.path:
            for key in ("scratch", "server", "share", "smb_secret", "kerberos_secret"):
                if getattr(self, key):
                    raise BadInput(
                        f"target.{key}",
                        "With `path`, the study mounts nothing. Remove this, or use `clients: local` in place of path.",
                    )
        super().check(clients)
        if self.block_protocol and self.server and not _IPV4.fullmatch(self.server):
            raise BadInput("target.server", "Write the IP address of one interface, or remove this to use them all.")
        own_identity = not self.path and self.protocol == "smb" and not self.client_secrets
        if own_identity and _IPV4.fullmatch(self.server or self.address):
            raise BadInput("target.server", "Kerberos needs the server's DNS name. Write that, or give smb_secret.")

    def missing_local_requirement(self) -> str | None:
        try:
            credentials.fetch_local(self.admin_secret)
            check_smb_secret_file(self.smb_secret, self.server or self.address)
        except FlipbenchError as error:
            return str(error)
        return None

    def discover(self, world: World, study: str) -> TargetFacts:
        credentials.fetch(world, self.admin_secret)
        server, on_fsx = self.server or self.address, _FSX_HOST.search(self.address)
        if world.stack is None:
            check_smb_secret_file(self.smb_secret, server)
        if on_fsx and world.stack:
            _require_tag(world, on_fsx[1])
        leases = [f"fsx:{on_fsx[1]}" if on_fsx else f"ontap:{self.address}"]
        ontap = OntapFacts(
            hosts={self.address: self.address},
            smb_names=[server],
            secret=self.admin_secret,
            svm_name=self.svm,
            volume_name=self.volume,
            portals=[self.server] if self.server and self.block_protocol else [],
        )
        leases += [f"directory:{os.path.realpath(self.path)}"] if self.path else []
        known = file_servers(world.aws) if world.stack else []
        addresses.allowed_at(known, server)
        refused = addresses.refused_addresses(known, server, lambda each: each.type != "ONTAP")
        return TargetFacts(leases=leases, address=server, refused_addresses=refused, ontap=ontap)

    def identify(self, access: TargetContext) -> float:
        """Leases the cluster by what it calls itself, since it has many addresses and each has many spellings."""
        try:
            name, uuid = connect(access).identity()
        except Postponed as postponed:
            return postponed.seconds
        keys = [f"ontap:{uuid}"] if uuid else []
        if on_fsx := _FSX_CLUSTER.fullmatch(name):
            keys.insert(0, f"fsx:fs-{on_fsx[1]}")
            if access.world.stack:
                _require_tag(access.world, f"fs-{on_fsx[1]}")
        access.facts.leases = [*dict.fromkeys([*keys, *access.facts.leases])]
        access.save()
        return 0

    def _look_at_volume(self, access: TargetContext) -> str:
        volume = self._look_up(connect(access))
        facts_of(access).svm_uuid = volume.text("svm.uuid")
        return volume.text("nas.security_style")

    def _open(self, access: TargetContext) -> float:
        api, facts = connect(access), facts_of(access)
        volume = self._look_up(api)
        if self.scratch:
            exports.make_policy(access)
            if (made := scratch.make_volume(api, access, volume.text("uuid"), self._scratch_fields(access))) is None:
                return POLL_SECONDS
            volume = made
        facts.volume_name, facts.volume_uuid = volume.text("name"), volume.text("uuid")
        access.facts.path = volume.text("nas.path")
        if self.path:
            self._confirm_path(api, access, Path(self.path).resolve())
        elif self.protocol == "smb":
            self._open_share(api, access)
        return 0

    def _scratch_fields(self, access: TargetContext) -> dict[str, JsonValue]:
        """Returns the fields in which the scratch volume differs from its model."""
        fields: dict[str, JsonValue] = {"style": "flexgroup"} if self.style == "flexgroup" else {}
        if exports.is_private(access):
            fields["nas.export_policy.name"] = scratch.name_of(access)
        if self.scratch_security_style(self._look_at_volume(access)) == "unix":
            fields["nas.security_style"] = "unix"
        return fields

    def _look_up(self, api: Api) -> OntapRecord:
        fields = ("uuid", "name", "svm.uuid", "nas.path", "type", "state", "is_svm_root", "nas.security_style")
        found = api.find("/storage/volumes", *fields, where={"svm.name": self.svm, "name": self.volume})
        if not found:
            message = f"{self.address} has no volume {self.volume} in an SVM {self.svm}."
            raise FlipbenchError(f"{message} Correct target.svm or target.volume.")
        volume = found[0]
        usable = (volume.text("type"), volume.text("state")) == ("rw", "online") and volume.text("nas.path")
        if not self.scratch and (not usable or volume.get("is_svm_root")):
            raise FlipbenchError(f"{self.volume} is not a mounted, writable data volume. Name one in target.volume.")
        return volume

    def _confirm_path(self, api: Api, access: TargetContext, path: Path) -> None:
        """Makes the study's folder for a moment, and looks for it from ONTAP's side."""
        facts, own = facts_of(access), path / f"flipbench-{access.study}"
        # Where the mount point is in the volume is not known: at its root, or at a qtree.
        tails = [posixpath.join("", *own.parts[start:]) for start in range(len(own.parts) - 1, 0, -1)]
        own.mkdir(exist_ok=True)
        try:
            tops = ("", *contents.top_folders(api, facts.volume_uuid))
            places = (posixpath.join(top, tail) for top in tops for tail in tails)
            facts.folder_seen = any(contents.has_folder(api, facts.volume_uuid, place) for place in places)
        finally:
            with contextlib.suppress(OSError):
                own.rmdir()
        if not facts.folder_seen:
            message = f"A folder made in {self.path} does not appear in the volume {self.volume}."
            raise FlipbenchError(f"{message} Mount the volume there, or correct target.path.")

    def confirm_folder(self, access: TargetContext) -> None:
        facts = facts_of(access)
        # ONTAP cannot look inside a device. The runner has checked its id.
        if not facts.folder_seen and not self.block_protocol:
            own = posixpath.join(facts.folder, f"flipbench-{access.study}")
            if not contents.has_folder(connect(access), facts.volume_uuid, own):
                message = f"The clients' files do not appear in the volume {facts.volume_name}."
                raise FlipbenchError(f"{message} Set target.server to a data address of the SVM {self.svm}.")
            facts.folder_seen = True
            access.save()

    def mount(self, facts: TargetFacts, client: ClientMachine) -> Mount:
        if not self.path:
            return super().mount(facts, client)
        # Should the mount go during the study, fio must not measure the disk beneath it.
        filesystem = facts.resources.get("filesystem")
        return DirectoryMount(path=self.path, filesystems=[filesystem] if filesystem else [])

    def _delete_scratch(self, access: TargetContext) -> float:
        if not facts_of(access).scratch_begun:
            return 0
        api = connect(access)
        if self.protocol == "smb":
            scratch.delete_share(api, access)
        return scratch.delete_volume(api, access)


def _require_tag(world: World, file_system_id: str) -> None:
    """Refuses an FSx file system that lacks the tag, even though the study names it by its address.

    A file system in another account is let through, since its tags cannot be seen.
    """
    try:
        fsx.allowed_file_system(world.aws, file_system_id)
    except Exception as error:
        if error_code(error) != "FileSystemNotFound":
            raise
