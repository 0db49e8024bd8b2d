"""What a study has found and made outside itself: all that clean-up needs to know."""

import math

from flipbench.core.formats.findings import Finding
from flipbench.core.formats.prices import Prices
from flipbench.core.formats.tasks import BlockMount
from flipbench.core.models import StoredModel


class OntapFacts(StoredModel):
    # Each value that the admin secret's `server` may have, and the host that it then logs in to.
    hosts: dict[str, str] = {}
    # The values that the SMB secret's `server` may have.
    smb_names: list[str] = []
    secret: str | None = None
    # The SMB login of a file system that the study created.
    smb_secret: str | None = None
    svm_name: str = ""
    svm_uuid: str = ""
    volume_name: str = ""
    volume_uuid: str = ""
    share: str | None = None
    # Where the study's folder is made, from the volume's root; and whether ONTAP has shown it there.
    folder: str = ""
    folder_seen: bool = False
    # Saved before a scratch volume or share is asked for, so that a lost reply leaves nothing behind.
    scratch_begun: bool = False
    # Whether a block has run under tiering policy `all`.
    tiered: bool = False
    # `setting=value` to the job that was still applying it when its step ended.
    jobs: dict[str, str] = {}
    # `setting=value` to when FSx was asked for it.
    updates: dict[str, float] = {}
    # Every address that the study's clients have reported.
    client_addresses: list[str] = []
    # The host in the server's SPN, for a target with a `kerberos_secret`.
    kerberos_name: str | None = None
    # The iSCSI or NVMe addresses that clients may use. If empty, all of the SVM's.
    portals: list[str] = []
    # Saved before a LUN, a namespace or a group of hosts is asked for, and cleared when all are deleted.
    devices_begun: bool = False
    # Client id to the LUN or namespace that is mapped to it.
    devices: dict[str, BlockMount] = {}


class SpaceFacts(StoredModel):
    """What is known of the room on a volume's server. A field is empty where it could not be looked up."""

    # The aggregates that hold the volume, and their SSD.
    aggregates: list[str] = []
    ssd_bytes: int = 0
    ssd_used_bytes: int | None = None
    # Of a scratch volume.
    volume_bytes: int = 0
    tiering_policy: str = ""
    snapshot_policy: str = ""
    # Each schedule of that policy: the seconds between its snapshots, and how many it keeps.
    snapshot_schedules: list[tuple[int, int]] = []
    # The most that an existing volume may hold, and what the measured volume holds.
    existing_volume_bytes: int = 0
    volume_used_bytes: int | None = None
    # What ONTAP says can still be written to it. None if ONTAP was not asked.
    volume_available_bytes: int | None = None
    # When it was first looked at, and its use then.
    first_seen_at: float = 0
    first_ssd_used_bytes: int | None = None
    first_volume_used_bytes: int | None = None

    def note_first_look(self, now: float) -> None:
        """Keeps the first figures, by which later ones show how much the study has written."""
        self.first_seen_at = self.first_seen_at or now
        if self.first_ssd_used_bytes is None:
            self.first_ssd_used_bytes = self.ssd_used_bytes
        if self.first_volume_used_bytes is None:
            self.first_volume_used_bytes = self.volume_used_bytes


class ServiceWindow(StoredModel):
    """A recurring time in which the service may disturb the storage."""

    # `daily backup` or `weekly maintenance`, and its start in words.
    name: str
    start: str
    # One of its starts, in seconds since 1970.
    starts_at: int
    period_seconds: int
    seconds: int
    takes_snapshot: bool = False

    def overlaps(self, start: float, end: float) -> int:
        """Returns how many times it is open between two moments."""
        first = math.ceil((start - self.seconds - self.starts_at) / self.period_seconds)
        return math.floor((end - self.starts_at) / self.period_seconds) - first + 1


class TargetFacts(StoredModel):
    # What no other study may use meanwhile, such as `fsx:fs-0123` or `directory:/mnt/data`.
    leases: list[str] = []
    # Where clients should be, and the groups that they need to reach it.
    zone: str | None = None
    subnet: str | None = None
    security_groups: list[str] = []
    # The kernel of Amazon Linux that they need, if not the default one.
    kernel: str | None = None
    address: str | None = None
    # Addresses that `address` must not resolve to, each with the file system that is there.
    refused_addresses: dict[str, str] = {}
    path: str | None = None
    ontap: OntapFacts | None = None
    # AWS ids and properties, such as `file_system`, `volume` and `deployment_type`.
    resources: dict[str, str] = {}
    # Client id to the EBS volumes made for it.
    volumes: dict[str, list[str]] = {}
    # Figures from the describe calls, such as `throughput_mbps`, `ssd_iops` and `ssd_gib`.
    capacities: dict[str, float] = {}
    # For the report and for marks on the history, such as `ONTAP version`.
    environment: dict[str, str] = {}
    space: SpaceFacts | None = None
    windows: list[ServiceWindow] = []
    # By hook: how long its original took to read.
    read_seconds: dict[str, float] = {}
    # What the target itself has to add to the result.
    findings: list[Finding] = []


class ClientMachine(StoredModel):
    id: str
    address: str | None = None
    zone: str | None = None
    instance_type: str | None = None
    launched_at: float | None = None


class Fleet(StoredModel):
    """The clients of one `clients` key. A lost client's place holds None until it is replaced."""

    clients: list[ClientMachine | None] = []
    lost: list[ClientMachine] = []
    launches: int = 0
    image: str | None = None
    waiting_since: float | None = None
    # From the describe calls, such as `vcpus`, `network_baseline_gbps` and `ebs_baseline_mbps`.
    capacities: dict[str, float] = {}

    @property
    def present(self) -> list[ClientMachine]:
        return [client for client in self.clients if client]


class Command(StoredModel):
    """A task that was sent to clients."""

    task: str
    fleet: int
    clients: list[str]
    handles: list[str]
    sent_at: float
    due_at: float
    timeout_at: float


class Inventory(StoredModel):
    targets: list[TargetFacts] = []
    fleets: list[Fleet] = []
    # Fleets that were sent a task, and so may have files to remove.
    used_fleets: list[int] = []
    removals: list[Command] = []
    removal_attempts: int = 0
    files_removed: bool = False
    # Targets on which a setting was, or was about to be, changed.
    changed_targets: list[int] = []
    # Each `target/setting` that was read back at its original value, and each that could not be.
    restored: list[str] = []
    not_restored: dict[str, Finding] = {}
    restore_started_at: float | None = None
    restore_attempts: int = 0
    tear_down_started_at: float | None = None
    torn_down_at: float | None = None
    findings: list[Finding] = []
    # As they stood when the study was accepted.
    prices: Prices | None = None
