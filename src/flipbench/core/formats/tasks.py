"""What the runner is told and what it answers. It reads and writes these as plain JSON."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from flipbench.core.formats.commands import ShellCommand
from flipbench.core.models import StoredModel, Value

MEMORY_FILESYSTEMS = ("tmpfs", "ramfs")


class DirectoryMount(StoredModel):
    kind: Literal["directory"] = "directory"
    path: str
    # If given, the path must be on one of these types of file system.
    filesystems: list[str] = []


class NfsMount(StoredModel):
    kind: Literal["nfs"] = "nfs"
    server: str
    export: str
    # Mount options that the target asks for; `nfs.*` settings win over them.
    options: dict[str, Value] = {}
    # The EFS file system id, to mount through amazon-efs-utils.
    efs: str | None = None
    tls: bool = False
    # Set once it is mounted; `nfs.read_ahead` wins over it. None leaves the client's own.
    read_ahead_bytes: int | None = None
    # The secret to get a ticket with; and the host in the server's SPN, where that is not `server`.
    kerberos_secret: str | None = None
    kerberos_name: str | None = None
    # Addresses that `server` must not resolve to, each with the file system that is there.
    refused_addresses: dict[str, str] = {}


class SmbMount(StoredModel):
    kind: Literal["smb"] = "smb"
    server: str
    share: str
    # The name of the secret to log in with; without one, the node's own Kerberos identity is used.
    secret: str | None = None
    # The values that the secret's `server` may have.
    server_names: list[str] = []
    # Whether a Windows node that requires signing must go on requiring it.
    keep_signing: bool = False
    # The secret to get a ticket with; and the host in the server's SPN, where that is not `server`.
    kerberos_secret: str | None = None
    kerberos_name: str | None = None
    # Addresses that `server` must not resolve to, each with the file system that is there.
    refused_addresses: dict[str, str] = {}


class LustreMount(StoredModel):
    kind: Literal["lustre"] = "lustre"
    server: str
    # The file system's mount name.
    name: str


class BucketMount(StoredModel):
    """A folder of an S3 bucket, through Mountpoint."""

    kind: Literal["mountpoint"] = "mountpoint"
    bucket: str
    # It ends in a slash.
    prefix: str
    region: str
    # The account that the bucket must belong to.
    owner: str


class LocalDisks(StoredModel):
    """Every disk of one model in the client. The study's targets on them each get one of `shares` equal partitions."""

    model: str
    count: int
    share: int
    shares: int


class DiskMount(StoredModel):
    kind: Literal["disk"] = "disk"
    volume_ids: list[str]
    # ext4, xfs, btrfs, or `default`: ext4 on Linux and NTFS on Windows.
    filesystem: str
    raid: int | None = None
    # If given, these are the disks, and `volume_ids` holds only a name for them.
    instance_store: LocalDisks | None = None


class BlockMount(StoredModel):
    """A LUN or namespace that was made for one client."""

    kind: Literal["iscsi", "nvme"]
    # The server's addresses, those of the node that owns the volume first.
    portals: list[str]
    # The IQNs or NQNs of the server and of this client.
    target: str
    initiator: str
    # As Linux shows it in sysfs, such as `naa.600a0980…` or `uuid.…`. No other device is formatted.
    device_id: str


Mount = Annotated[
    DirectoryMount | NfsMount | SmbMount | LustreMount | BucketMount | DiskMount | BlockMount,
    Field(discriminator="kind"),
]


class Preparation(StoredModel):
    """Files to write in full, once. `files` maps each name to its size in bytes."""

    name: str
    job: str
    files: dict[str, int]
    # For files that all clients read: the place of the one client that writes them, in its own folder.
    writer: int | None = None


class SequentialSpan(StoredModel):
    """The bytes of one sequential job, within which the runner chooses its start."""

    # Its name in the job file, and whether that is a ramp of its own.
    section: str
    is_ramp: bool
    # The same in all trials in which the job should be about as fast.
    load: str
    # Its `filename_format`, and how many files that names.
    files: str
    file_count: int
    # Where it begins in each file, for all clients or for each; its length there; and the step of its starts.
    offsets: list[int]
    file_bytes: int
    unit_bytes: int
    # So many files take turns, a step each, until they end. If it `rotates`, the job can be given any file first.
    files_at_once: int = 1
    rotates: bool = False
    # How many trials like the fastest so far should fit after its start.
    room_in_trials: float = 1
    ramp_seconds: float
    runtime_seconds: float
    # What it moves in all, if it is not timed.
    io_bytes: int | None


class TrialOrder(StoredModel):
    name: str
    # An fio job file. An `offset` may list one for each client, in the order of the task's `mounts`, as `0|4096`.
    job: str
    seed: int
    ramp_seconds: float
    pause_seconds: float
    timeout_seconds: float
    start_at: float | None = None
    # Whether a client that misses `start_at` waits for the same second of a later minute, and does not start at once.
    may_start_minutes_later: bool = False
    needs: list[str] = []
    # Patterns of the files to sync afterwards, untimed.
    writes: list[str] = []
    # The pools to write anew before the trial and to delete after it, so that their place on the disk is noise.
    rewrites: list[str] = []
    spans: list[SequentialSpan] = []
    # The folders to make before the trial, each with so many empty files, and to delete after it.
    folders: dict[str, int] = {}
    # Without `start_at`, it waits at least this long, to read the idle load.
    least_rest_seconds: float = 0
    # What to run in place of `job`.
    command: ShellCommand | None = None


class Task(StoredModel):
    """One command to each of some clients. A task with a higher `sequence` ends any that is running."""

    format: int = 1
    study: str
    name: str
    sequence: int
    action: Literal["run", "remove"]
    # Client id to its mounts: one to run on, or all that there are to remove files from.
    mounts: dict[str, list[Mount]]
    # The client's own settings, such as `nfs.nconnect`.
    settings: dict[str, Value] = {}
    preparations: list[Preparation] = []
    # Those of them to delete and not write, since each trial writes its own.
    discards: list[str] = []
    trials: list[TrialOrder] = []
    # The most that all the study's files on this mount will take.
    space_bytes: int = 0
    timeout_seconds: int
    # An address at AWS whose replies tell the time. Without it, the client's own clock is taken as right.
    clock_url: str | None = None


class ClientLoad(StoredModel):
    """One client's counters over a trial's measured time."""

    cpu_busy_shares: list[float] = []
    # The places in that list of the cores that it may use, if it may not use them all.
    allowed_cores: list[int] = []
    # How often a CPU quota, such as a container's, paused the client.
    cpu_throttles: int = 0
    network_sent_bytes: int | None = None
    network_received_bytes: int | None = None
    seconds: float = 0
    # ENA counters that rose, such as `bw_in_allowance_exceeded`.
    allowances_exceeded: dict[str, int] = {}


class FileLayout(StoredModel):
    """How some prepared files lie on their disk."""

    files: int
    bytes: int
    extents: int
    # The client's own number for the file system.
    device: int


class CpuReadings(StoredModel):
    """Pairs of seconds from the end of fio, and the time that all of a client's cores had been busy by then."""

    # At the start, middle and end of a rest before the trial, if there was one.
    idle: list[tuple[float, float]] = []
    running: list[tuple[float, float]] = []


class TrialReport(StoredModel):
    exit_code: int
    timed_out: bool = False
    stderr: str = ""
    # Why some of its writes never reached the storage, whether or not fio noticed.
    write_back_error: str | None = None
    started_at: float
    ended_at: float
    load: ClientLoad = Field(default_factory=ClientLoad)
    cpu: CpuReadings = Field(default_factory=CpuReadings)
    bytes_per_second: list[float] = []
    # The type of the file system that it ran on.
    filesystem: str | None = None
    on_windows: bool = False
    # How far the client's clock was ahead of AWS's. The times above are corrected for it.
    clock_offset_seconds: float = 0
    # Why the clock could not be checked.
    clock_error: str | None = None
    # By pool, for those that were written anew for this trial.
    layouts: dict[str, FileLayout] = {}


class ClientReport(StoredModel):
    status: Literal["finished", "failed", "stopped"]
    error: str | None = None
    # host, os, cpus, memory_bytes, fio_version, addresses
    machine: dict[str, JsonValue] = {}
    connected_at: float | None = None
    # When it could have begun its first trial.
    ready_at: float | None = None
    # What the live connection said before the first trial and after the last: `filesystem`, and more
    # by protocol. A client setting's value stands under its own name, such as `nfs.nconnect`.
    before: dict[str, JsonValue] = {}
    after: dict[str, JsonValue] = {}
    # From a block that writes the files: how long that took, and how each pool lies.
    preparing_seconds: float | None = None
    layouts: dict[str, FileLayout] = {}
    # Folders that `remove` could not delete, and client settings that it could not put back.
    left: list[str] = []
    not_restored: list[str] = []
    # From `remove`: whether this client ever reached a target, and so may have made files there.
    wrote_files: bool = True
