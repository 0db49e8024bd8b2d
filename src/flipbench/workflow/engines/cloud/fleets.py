"""Clients on AWS: EC2 instances launched for the study, or existing nodes, driven through SSM."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping

from flipbench.aws import instances, sdk
from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import ClientMachine, Command, Fleet, TargetFacts
from flipbench.core.formats.tasks import Task
from flipbench.core.planning.extent import usual_lead_seconds
from flipbench.core.study.clients import Clients
from flipbench.core.world import ClientsFailed, Stack
from flipbench.workflow.engines.cloud import commands, faults, lent_secrets, nodes
from flipbench.workflow.engines.cloud.s3 import S3Files, TooLarge
from flipbench.workflow.engines.cloud.task_names import TaskNames

_PATIENCE_SECONDS = {"linux": 900, "windows": 1500}
# AWS usually verifies an account for a region within minutes.
_VERIFICATION_SECONDS = 1200
# SSM goes on showing a dead client's command as in progress, so an overdue one is looked into.
_OVERDUE_SECONDS = 60
# EC2's describe calls may not show an instance for a while after its launch.
_UNSEEN_SECONDS = 300
# zipfile takes a damaged header for encryption, or for a method that it lacks: both are a RuntimeError.
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
# A function holds a command's archives and one of their files at a time, and copies all the files to the bundle.
_MAX_ARCHIVE_BYTES = 128 * units.MIB
_MAX_FILE_BYTES = 64 * units.MIB
_MAX_UNPACKED_BYTES = 2 * units.GIB
_MAX_FILES = 50_000


class _ZippedResults(Mapping[str, bytes]):
    """A client's archive. It stays compressed, and each file is unpacked when it is asked for."""

    def __init__(self, archive: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(archive))
        self._names = dict.fromkeys(self._zip.namelist())
        files = self._zip.infolist()
        # zipfile unpacks the other methods whole, however little is asked for.
        if any(file.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for file in files):
            raise ValueError("it is not compressed as the runner does it")
        sizes = [file.file_size for file in files]
        if len(sizes) > _MAX_FILES or sum(sizes) > _MAX_UNPACKED_BYTES or max(sizes, default=0) > _MAX_FILE_BYTES:
            raise TooLarge

    def __getitem__(self, name: str) -> bytes:
        if name not in self._names:
            raise KeyError(name)
        try:
            # A header may understate the size, and a read without a limit would unpack all that there is.
            with self._zip.open(name) as file:
                return file.read(self._zip.getinfo(name).file_size + 1)
        except _DAMAGED_ZIP as error:
            raise ValueError(str(error)) from None

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _open_archive(client: str, archive: bytes) -> _ZippedResults:
    try:
        return _ZippedResults(archive)
    except _DAMAGED_ZIP as error:
        raise ClientsFailed(f"Client {client} handed in a damaged archive ({error}).") from None


def clock_url(bucket: str) -> str:
    """Returns the bucket's own address, which every client can reach and whose replies carry AWS's time."""
    link: str = sdk.client("s3").generate_presigned_url("head_bucket", {"Bucket": bucket})
    return link.partition("?")[0]


class Ec2Fleets:
    def __init__(self, stack: Stack, now: Callable[[], float]) -> None:
        self._stack, self._now = stack, now
        self._names = TaskNames(stack)

    def leases(self, spec: Clients | None) -> list[str]:
        if spec and not spec.nodes:
            instances.require_allowed(self._stack, spec)
        chosen = spec.nodes[: spec.size] if spec else []
        nodes.require_allowed(chosen)
        return [f"node:{node}" for node in chosen]

    def launch(self, study: str, spec: Clients | None, fleet: Fleet, near: TargetFacts, until: float) -> bool:
        assert spec, "local studies are refused before they get here"
        if None in fleet.clients:
            if spec.nodes:
                nodes.adopt(spec, fleet)
            else:
                try:
                    instances.launch(self._stack, study, spec, fleet, near, until, self._now())
                except instances.RegionNotVerified:
                    fleet.waiting_since = fleet.waiting_since or self._now()
                    if self._now() - fleet.waiting_since > _VERIFICATION_SECONDS:
                        raise
                    return False
            fleet.waiting_since = self._now()
        online = nodes.online([client.id for client in fleet.present])
        waiting = [client for client in fleet.present if client.id not in online]
        if not waiting:
            fleet.waiting_since = None
            return True
        fleet.waiting_since = fleet.waiting_since or self._now()
        for client, reason in instances.ended([client.id for client in waiting]).items():
            fix = "Run `flipbench doctor` on the study."
            if "Client.InternalError" in reason or "KMS" in reason:
                fix = f"EC2 says this when the stack may not use the account's default EBS key. {fix}"
            raise FlipbenchError(f"Client {client} is not running ({reason}). {fix}")
        if self._now() - fleet.waiting_since > _PATIENCE_SECONDS[spec.os]:
            raise FlipbenchError(
                f"Client {waiting[0].id} did not reach SSM in {units.format_duration(_PATIENCE_SECONDS[spec.os])}. "
                "Its subnet needs a way out or SSM endpoints; run `flipbench doctor` on the study."
            )
        return False

    def lead_seconds(self, spec: Clients | None) -> float:
        return usual_lead_seconds(spec) if spec else 0

    def send(self, task: Task, spec: Clients | None) -> list[str]:
        assert spec, "local studies are refused before they get here"
        task = task.model_copy(update={"clock_url": clock_url(self._stack.bucket)})
        tasks = S3Files(f"s3://{self._stack.bucket}/tasks/{task.study}")
        name = self._names.for_sending(task.study, task.name)
        tasks.write({f"{name}.json": task.model_dump_json().encode()})
        document = self._stack.windows_document if spec.os == "windows" else self._stack.linux_document
        secrets = lent_secrets.lend(self._stack, task.study, commands.secrets_needed(task))
        return commands.send(document, task, name, secrets, install=not spec.nodes)

    def finished(self, study: str, command: Command) -> bool:
        live, failures = commands.states(command)
        if live and self._now() > command.due_at + _OVERDUE_SECONDS:
            gone = live - nodes.online(sorted(live))
            gone |= instances.ended(sorted(live)).keys()
            failures += [f"Client {client} was lost." for client in sorted(gone)]
            live -= gone
        if failures and not live:
            raise ClientsFailed(failures[0])
        return not live

    def results(self, study: str, task: str, client: str) -> Mapping[str, bytes]:
        incoming = S3Files(f"s3://{self._stack.bucket}/incoming/{study}/{self._names.as_sent(study, task)}")
        try:
            archive = incoming.read(f"{client}.zip", _MAX_ARCHIVE_BYTES)
            return {} if archive is None else _open_archive(client, archive)
        except TooLarge:
            raise ClientsFailed(
                f"Client {client} handed in more than is allowed: {units.format_bytes(_MAX_ARCHIVE_BYTES)} packed, "
                f"{units.format_bytes(_MAX_UNPACKED_BYTES)} unpacked, {units.format_bytes(_MAX_FILE_BYTES)} a file and "
                f"{_MAX_FILES:,} files. Use fewer jobs or workloads."
            ) from None

    def lost(self, clients: list[ClientMachine]) -> list[ClientMachine]:
        ids = [client.id for client in clients]
        working = nodes.online(ids) - instances.ended(ids).keys()
        lost = [client for client in clients if client.id not in working]
        # One that only lost its agent may still be running fio.
        launched = [client.id for client in lost if client.launched_at]
        for client_id, study in instances.studies_of(launched).items():
            faults.keep_evidence(self._stack, study, [client_id])
        instances.terminate(launched)
        return lost

    def terminate(self, study: str, known: list[ClientMachine]) -> bool:
        states = instances.states_of_study(self._stack.name, study)
        alive = [i for i, state in states.items() if state not in ("shutting-down", "terminated")]
        if alive:
            faults.keep_evidence_if_failed(self._stack, study, states)
        instances.terminate(alive)
        lent_secrets.take_back(self._stack, study)
        recent = [c.id for c in known if c.launched_at and self._now() - c.launched_at < _UNSEEN_SECONDS]
        return all(state == "terminated" for state in states.values()) and states.keys() >= set(recent)
