"""What the two kinds of ONTAP target share: a volume, reached by one of four protocols and changed through REST."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import assert_never

from flipbench.core.errors import FlipbenchError, suggest
from flipbench.core.formats.counters import CounterSample
from flipbench.core.formats.findings import Finding
from flipbench.core.formats.inventory import ClientMachine, SpaceFacts, TargetFacts
from flipbench.core.formats.tasks import Mount, NfsMount, SmbMount
from flipbench.core.formats.trials import TierUse
from flipbench.core.models import Value
from flipbench.core.plugins.checks import TargetCheckup
from flipbench.core.plugins.space import Space, StudyFiles
from flipbench.core.plugins.storage import StorageUse, Throttle
from flipbench.core.plugins.target import TargetContext
from flipbench.targets import ports
from flipbench.targets.kerberos_secret import check_kerberos_secret
from flipbench.targets.ontap import (
    connections,
    devices,
    exports,
    kerberos,
    portals,
    qos,
    readiness,
    scratch,
    space,
    statistics,
    tiers,
)
from flipbench.targets.ontap.checks import check_admin_login
from flipbench.targets.ontap.keys import OntapKeys
from flipbench.targets.ontap.logins import Postponed
from flipbench.targets.ontap.rest import POLL_SECONDS, Api, connect, facts_of
from flipbench.targets.smb_secret import check_smb_secret

_MOUNT_SERVICE_PORT = 635


class OntapVolume(OntapKeys):
    def checks(self, access: TargetContext, checkup: TargetCheckup) -> None:
        if self.smb_secret:
            checkup.run("SMB secret", partial(check_smb_secret, self.smb_secret, facts_of(access).smb_names))
        realm = check_kerberos_secret(access, checkup, self.kerberos_secret) if self.kerberos_secret else None
        if not self.admin_secret or not check_admin_login(access, checkup, self.admin_secret, self._inspect):
            return
        if protocol := self.block_protocol:
            checkup.run(self.protocol_title, lambda: portals.check_service(connect(access), access, protocol))
        if realm:
            checkup.run("Kerberos on the server", partial(self._check_kerberos, access, realm))
        if (flavours := kerberos.flavours_of(checkup.arm_settings)) and not exports.is_private(access):
            policy = self._scratch_export_policy if self.scratch else None
            checkup.run("Export policy", partial(kerberos.check_export, access, policy, flavours))

    @property
    def _scratch_export_policy(self) -> str | None:
        """The export policy of a scratch volume that gets none of its own, or None for that of its model."""
        return None

    def _check_kerberos(self, access: TargetContext, user_realm: str) -> str:
        realm = self._find_principal(connect(access), access)
        kerberos.require_realm(realm, user_realm)
        return f"The server is {facts_of(access).kerberos_name}, in the user's realm."

    def _find_principal(self, api: Api, access: TargetContext) -> str:
        """Notes the name by which Kerberos knows the server, and returns its realm."""
        match self.protocol:
            case "nfs":
                return kerberos.find_nfs_principal(api, access)
            case "smb":
                return kerberos.find_smb_principal(api, access)
            case "iscsi" | "nvme":
                raise AssertionError("kerberos_secret is refused with a block protocol")
            case _:
                assert_never(self.protocol)

    def data_ports(self, settings: Sequence[Mapping[str, Value]]) -> list[int]:
        match self.protocol:
            case "nfs":
                return ports.nfs_ports(settings, _MOUNT_SERVICE_PORT)
            case "smb":
                return [ports.SMB_PORT]
            case "iscsi":
                return [ports.ISCSI_PORT]
            case "nvme":
                return [ports.NVME_PORT]
            case _:
                assert_never(self.protocol)

    def open(self, access: TargetContext) -> float:
        try:
            self._inspect(access)
            wait_seconds = self._open(access) or self._open_protocol(access) or self.measure_space(access)
            if not wait_seconds and self.has_admin_login:
                qos.note_existing_policy(access)
        except Postponed as postponed:
            return postponed.seconds
        return wait_seconds

    def _inspect(self, access: TargetContext) -> None:
        """Logs in, and refuses an SVM on which NFS or SMB cannot work. It makes nothing."""
        if not self.admin_secret:
            return
        api = connect(access)
        if "ONTAP version" not in access.facts.environment:
            access.facts.environment["ONTAP version"] = api.log_in()
        security_style = self._look_at_volume(access)
        if self.network_protocol == "smb":
            readiness.require_smb_server(api, access)
        if security_style == "ntfs" and self._writes_as_root:
            readiness.require_root_mapping(api, access)

    @property
    def _writes_as_root(self) -> bool:
        """Whether clients work in the named volume itself over NFS, as root."""
        return self.network_protocol == "nfs" and not self.scratch and not self.kerberos_secret

    def _look_at_volume(self, access: TargetContext) -> str:
        """Returns the security style of the volume that the study names, and notes its SVM."""
        raise NotImplementedError

    def _open_protocol(self, access: TargetContext) -> float:
        """Refuses a server that is not set up for the protocol, before a client costs anything."""
        if protocol := self.block_protocol:
            portals.check_service(connect(access), access, protocol)
        if self.kerberos_secret and self.admin_secret:
            self._find_principal(connect(access), access)
        if not exports.assign_policy(access):
            return POLL_SECONDS
        logs_in_as_user = self.kerberos_secret or self.protocol == "smb"
        if self.scratch and logs_in_as_user and not scratch.open_to_its_user(connect(access), access):
            return POLL_SECONDS
        return 0

    def attach(self, access: TargetContext) -> float:
        try:
            exports.admit_clients(access)
            return devices.provide(access, self.block_protocol) if self.block_protocol else 0
        except Postponed as postponed:
            return postponed.seconds

    def measure_space(self, access: TargetContext) -> float:
        known = access.facts.space or SpaceFacts(first_volume_used_bytes=0 if self.scratch else None)
        try:
            self._read_space(access, known)
        except Postponed as postponed:
            return postponed.seconds
        known.note_first_look(access.world.now())
        access.facts.space = known
        return 0

    def _read_space(self, access: TargetContext, known: SpaceFacts) -> None:
        space.read_from_ontap(access, known)

    def throttle(self, facts: TargetFacts, use: StorageUse) -> Throttle | None:
        return qos.throttle_of(facts, use.settings)

    @property
    def has_counters(self) -> bool:
        return self.has_admin_login

    def read_counters(self, access: TargetContext) -> CounterSample | None:
        return statistics.read_counters(access)

    def spaces(self, facts: TargetFacts, files: StudyFiles) -> list[Space]:
        return space.spaces(self, facts, files)

    def space_warnings(self, facts: TargetFacts) -> list[Finding]:
        return [] if self.scratch else space.snapshot_warnings(facts, self.describe())

    def _open(self, access: TargetContext) -> float:
        raise NotImplementedError

    def _open_share(self, api: Api, access: TargetContext) -> None:
        """Creates the scratch share, or checks that the named share leads to this volume.

        Settings and metrics go by the volume, so a share that leads elsewhere would measure something else.
        """
        facts = facts_of(access)
        if self.scratch:
            secret = self.smb_secret or facts.smb_secret or self.kerberos_secret
            return scratch.make_share(api, access, readiness.smb_user(access, secret) if secret else None)
        found = api.find("/protocols/cifs/shares", "name", "path", "volume", where={"svm.uuid": facts.svm_uuid})
        shares = {share.text("name").lower(): share for share in found}
        if (share := shares.get((self.share or "").lower())) is None:
            fix = suggest(self.share or "", (name for name in shares if not name.endswith("$")))
            fix = "Create it." if fix == "Remove it." else fix
            raise FlipbenchError(f"The SVM {facts.svm_name} has no share '{self.share}'. {fix}")
        if share.text("volume.uuid") != facts.volume_uuid:
            raise FlipbenchError(
                f"The share '{self.share}' leads to {share.text('path')}, which is not in the volume "
                f"{facts.volume_name}. Correct target.share or target.volume."
            )
        facts.share = share.text("name")
        facts.folder = share.text("path").removeprefix(access.facts.path or "").strip("/")
        return None

    def confirm_folder(self, access: TargetContext) -> None:
        """Raises FlipbenchError if the clients did not work in this volume during the block that just ended."""

    def mount(self, facts: TargetFacts, client: ClientMachine) -> Mount:
        assert facts.ontap and facts.address, "a target is opened before it is mounted"
        ontap = facts.ontap
        match self.protocol:
            case "nfs":
                return NfsMount(
                    server=facts.address,
                    export=facts.path or "",
                    kerberos_secret=self.kerberos_secret,
                    kerberos_name=ontap.kerberos_name,
                    refused_addresses=facts.refused_addresses,
                )
            case "smb":
                return SmbMount(
                    server=facts.address,
                    share=ontap.share or "",
                    secret=self.smb_secret or ontap.smb_secret,
                    server_names=ontap.smb_names,
                    keep_signing=client.launched_at is None and not self.accept_weaker_security,
                    kerberos_secret=self.kerberos_secret,
                    kerberos_name=ontap.kerberos_name,
                    refused_addresses=facts.refused_addresses,
                )
            case "iscsi" | "nvme":
                return devices.mount_of(ontap, self.protocol, client.id)
            case _:
                assert_never(self.protocol)

    def destroy(self, access: TargetContext) -> float:
        try:
            wait_seconds = self._delete_devices_and_scratch(access) if self.scratch else 0
        except Postponed as postponed:
            wait_seconds = postponed.seconds
        connections.note_departure(access)
        return wait_seconds

    def _delete_devices_and_scratch(self, access: TargetContext) -> float:
        """Deletes the study's devices, scratch volume and export policy. Returns the seconds to wait, or 0.

        A volume that holds a mapped device cannot be deleted, so the devices go first.
        """
        if self.block_protocol and (wait_seconds := devices.delete_all(access, self.block_protocol)):
            return wait_seconds
        return self._delete_scratch(access) or exports.delete_policy(access)

    def _delete_scratch(self, access: TargetContext) -> float:
        raise NotImplementedError

    def tier_use(self, access: TargetContext) -> TierUse:
        return tiers.tier_use(access)

    def drained(self, samples: list[TierUse], written_bytes: int) -> bool:
        return tiers.drained(samples, written_bytes)
