"""The stages. Each check passes or fails by itself, and no failure stops the others."""

import contextlib
import secrets
import string
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml

from flipbench.aws import sdk
from flipbench.client import Client
from flipbench.client.transport import Forbidden
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError, NotFound, describe
from flipbench.core.state.index import Index
from flipbench.core.study.model import Study
from flipbench.live_test import claims
from flipbench.live_test.callers import clients_by_policy
from flipbench.live_test.claims import FinishedStudy
from flipbench.live_test.leftovers import leftovers
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.outlook import build_outlook
from flipbench.workflow.engines.cloud.admission import admit
from flipbench.workflow.engines.cloud.deployment import world_of
from flipbench.workflow.engines.cloud.executions import stack_of

T = TypeVar("T")
# Each stage's studies, by their names in studies.yaml.
STAGES = {
    "api": ["scheduled"],
    "linux": ["linux", "disks"],
    "cancel": ["cancelled"],
    "windows": ["windows"],
    "s3": ["mountpoint"],
    "fsx": ["new-ontap", "new-lustre"],
    "lab": ["nfs", "iscsi", "smb-linux", "smb-windows"],
}
# What each study that runs to its end settles, and how.
_CLAIMS: dict[str, dict[str, Callable[[FinishedStudy], str]]] = {
    "linux": {
        "Amazon Linux has fio, its libaio engine and amazon-efs-utils; EBS mounts, and so does EFS with TLS": (
            claims.measured
        ),
        "Two Linux clients find a planted loss of 20%": claims.planted_effect,
        "CloudWatch has figures for EBS and EFS": claims.cloudwatch_figures,
        "The Price List has the prices of instances, EBS and EFS": claims.real_prices,
        "The report is drawn on Lambda": claims.report_drawn,
    },
    "disks": {"An Arm client runs, and Amazon Linux has xfsprogs, mdadm and btrfs-progs": claims.measured},
    "windows": {
        "A Windows client installs fio and Python, and formats a volume": claims.measured,
        "A Windows client finds a planted loss of 20%": claims.planted_effect,
    },
    "mountpoint": {
        "Amazon Linux has mount-s3, and the roles create a bucket that two clients write to and read": claims.measured,
        "The Price List has the prices of S3": claims.real_prices,
    },
    "new-ontap": {
        "The step role creates FSx for ONTAP, and clients mount it over NFS and from its workgroup SMB server": (
            claims.measured
        ),
        "The Price List has the prices of a new FSx for ONTAP": claims.real_prices,
    },
    "new-lustre": {
        "The step role creates FSx for Lustre, a client mounts it, and its striping and compression are proved": (
            claims.measured
        ),
        "CloudWatch has figures for FSx for Lustre": claims.cloudwatch_figures,
        "The Price List has the prices of FSx for Lustre": claims.real_prices,
    },
    "nfs": {
        "The relay logs in to ONTAP, and NFS mounts with nconnect": claims.measured,
        "CloudWatch has figures for FSx": claims.cloudwatch_figures,
        "The Price List has the prices of FSx": claims.real_prices,
    },
    "iscsi": {"Amazon Linux has iscsi-initiator-utils, iscsid starts by itself, and a LUN mounts": claims.measured},
    "smb-linux": {"Amazon Linux has cifs-utils, and ONTAP's share encryption flips": claims.measured},
    "smb-windows": {"New-SmbGlobalMapping connects without privacy, and with it": claims.measured},
}
_POLL_SECONDS = 10
_SCHEDULE_SECONDS = 300
_STUDY_SECONDS = 10_800
_CLEAN_UP_SECONDS = 1800
_NO_STUDY = "20000101-000000-00000000"


@dataclass(frozen=True)
class LiveCheck:
    stage: str
    claim: str
    outcome: Literal["passed", "failed", "not reached"]
    detail: str


class LiveTest:
    def __init__(self, service: dict[str, str], lab: Mapping[str, str], say: Callable[[str], object]) -> None:
        """`service` and `lab` are the stacks' outputs. `lab` is empty if there is no lab."""
        self._service, self._lab, self._say = service, lab, say
        self._world, self._client = world_of(service), Client(service["ApiUrl"])
        self._index = Index(self._world.table)
        self._schedule, self._stage = f"live-test-{secrets.token_hex(4)}", ""
        self.checks: list[LiveCheck] = []
        # The ids of the studies that were started, each with its name in studies.yaml.
        self.studies: dict[str, str] = {}

    def cost_usd(self, stages: list[str]) -> tuple[float, float, float]:
        """Returns the low and the high estimate, and the sum of the studies' limits. It does not rely on the API."""
        least = most = limits = 0.0
        for name in (name for stage in stages if self._can_run(stage) for name in STAGES[stage]):
            study = self._study(name)
            limits += study["stop"]["max_cost_usd"]
            try:
                cost = build_outlook(admit(stack_of(self._world), Study.parse(study))[1], sdk.client).cost_usd
                least, most = least + cost.min, most + cost.max
            except FlipbenchError:
                # Its stage will say what is wrong.
                most += study["stop"]["max_cost_usd"]
        return least, most, limits

    def run(self, stages: list[str]) -> None:
        for self._stage in stages:
            self._say(f"Stage {self._stage}")
            if not self._can_run(self._stage):
                for claim in (claim for name in STAGES[self._stage] for claim in _CLAIMS[name]):
                    self._note(claim, "not reached", "There is no lab. `flipbench deploy --lab` makes one.")
            elif self._stage == "api":
                self._check("The API is tried under each caller's policy", self._try_api)
            elif self._stage == "cancel":
                self._check("A running study is cancelled, and the janitor cleans up", self._try_cancel)
            else:
                for name in STAGES[self._stage]:
                    self._run_study(name)
        self._stage = "leftovers"
        self._check("Nothing is left", self._look_for_leftovers)

    def cancel_all(self) -> list[str]:
        """Cancels each study of the test's that is still open, and returns their ids."""
        still_open = [study_id for study_id in self.studies if self._index.is_open(study_id)]
        for study_id in still_open:
            with contextlib.suppress(FlipbenchError):
                self._client.cancel(study_id)
        return still_open

    def _can_run(self, stage: str) -> bool:
        return stage != "lab" or bool(self._lab)

    def _study(self, name: str) -> dict[str, Any]:
        text = Path(__file__).with_name("studies.yaml").read_text(encoding="utf-8")
        studies = yaml.safe_load(string.Template(text).safe_substitute(self._lab))
        return {"name": f"live-test-{name}", **studies["common"], **studies[name]}

    def _check(self, claim: str, look: Callable[[], str]) -> bool:
        try:
            self._note(claim, "passed", look())
        except Exception as error:
            self._note(claim, "failed", describe(error))
        return self.checks[-1].outcome == "passed"

    def _note(self, claim: str, outcome: Literal["passed", "failed", "not reached"], detail: str) -> None:
        self.checks.append(LiveCheck(self._stage, claim, outcome, detail.strip()))
        self._say(f"  {outcome:<11} {claim}. {detail}")

    def _submit(self, name: str) -> str:
        study_id = self._client.submit(self._study(name)).id
        self.studies[study_id] = name
        self._say(f"  Started {study_id} (live-test-{name}).")
        return study_id

    def _run_study(self, name: str) -> None:
        finished: list[FinishedStudy] = []

        def run_to_its_end(folder: str) -> str:
            study_id = self._submit(name)
            try:
                _wait_for("its end", _STUDY_SECONDS, lambda: self._index.get(study_id).finished)
            finally:
                if not self._index.get(study_id).finished:
                    self._client.cancel(study_id)
            if (status := self._client.status(study_id)).status != "completed":
                raise FlipbenchError(f"{status.cause} See `flipbench support {study_id}`.")
            bundle = open_bundle(self._client.fetch(study_id, folder))
            finished.append(FinishedStudy(self._client.result(study_id), bundle))
            return f"Its id is {study_id}."

        with tempfile.TemporaryDirectory(prefix="flipbench-") as folder:
            self._check(f"The study live-test-{name} completes", partial(run_to_its_end, folder))
            for claim, look in _CLAIMS[name].items():
                if finished:
                    self._check(claim, partial(look, finished[0]))
                else:
                    self._note(claim, "not reached", "The study did not complete.")

    def _try_api(self) -> str:
        with clients_by_policy(self._service, time.sleep) as clients:
            for policy, allowed in {
                "ReadOnlyPolicy": {"list", "plan"},
                "SubmitterPolicy": {"list", "plan", "submit", "cancel", "schedule"},
                "DeleterPolicy": {"delete"},
            }.items():
                self._check(f"{policy} allows just what it should", partial(_try_routes, clients[policy], allowed))
            self._check("A submitter's schedule starts its study", partial(self._try_schedule, clients))
        return "The role that stood for each caller has been deleted."

    def _try_schedule(self, clients: Mapping[str, Client]) -> str:
        submitter = clients["SubmitterPolicy"]
        try:
            # A rate fires at once. If this process is killed, it starts one small study a year.
            submitter.set_schedule(self._schedule, self._study("scheduled"), "rate(365 days)")
            runs = _wait_for("the schedule", _SCHEDULE_SECONDS, lambda: submitter.schedule(self._schedule).runs)
        finally:
            with contextlib.suppress(NotFound):
                if last := self._client.schedule(self._schedule).last_study:
                    self.studies[last] = "scheduled"
                self._client.delete_schedule(self._schedule)
        if not (study_id := runs[0].study):
            raise FlipbenchError(f"Its run was {runs[0].outcome}. {runs[0].reason}")
        submitter.cancel(study_id)
        _wait_for("its clean-up", _CLEAN_UP_SECONDS, lambda: self._index.get(study_id).closed)
        if (record := self._index.get(study_id)).status != "cancelled":
            raise FlipbenchError(f"Its study is {record.status}. {record.cause} See `flipbench support {study_id}`.")
        clients["DeleterPolicy"].delete(study_id)
        return "The submitter then cancelled it, and the deleter deleted it."

    def _try_cancel(self) -> str:
        study_id = self._submit("cancelled")

        def is_measuring() -> bool:
            record = self._index.get(study_id)
            if record.finished:
                raise FlipbenchError(f"It ended before it could be cancelled. {record.cause or ''}")
            return record.progress.activity.startswith("Round")

        try:
            _wait_for("its first round", _STUDY_SECONDS, is_measuring)
        finally:
            began = time.monotonic()
            self._client.cancel(study_id)
        _wait_for("the janitor", _CLEAN_UP_SECONDS, lambda: self._index.get(study_id).closed)
        record = self._index.get(study_id)
        if record.status != "cancelled" or not record.clean_ups:
            raise FlipbenchError(f"It is {record.status}, after {record.clean_ups} runs of the janitor. {record.cause}")
        return f"That took {units.format_duration(round(time.monotonic() - began))}."

    def _look_for_leftovers(self) -> str:
        self.cancel_all()
        with contextlib.suppress(FlipbenchError):
            _wait_for("clean-up", _CLEAN_UP_SECONDS, lambda: not any(map(self._index.is_open, self.studies)))
        left = [f"the open study {study_id}" for study_id in self.studies if self._index.is_open(study_id)]
        on_fsx = any(name in (*STAGES["fsx"], *STAGES["lab"]) for name in self.studies.values())
        left += leftovers(self._service["Name"], list(self.studies), on_fsx)
        left += [f"the schedule {each.name}" for each in self._client.schedules() if each.name == self._schedule]
        if left:
            raise FlipbenchError(f"These are left, and may be billed: {', '.join(left)}.")
        return "No instance, volume, file system, secret, schedule or open study."


def _try_routes(client: Client, allowed: set[str]) -> str:
    """Sends requests that change nothing even if they are let in, and compares what got in with `allowed`."""
    requests: dict[str, Callable[[], object]] = {
        "list": lambda: next(client.studies(), None),
        "plan": lambda: client.plan({}),
        "submit": lambda: client.submit({}),
        "cancel": lambda: client.cancel(_NO_STUDY),
        "schedule": lambda: client.set_schedule("live-test", {}, "never"),
        "delete": lambda: client.delete(_NO_STUDY),
    }
    admitted = set()
    for name, request in requests.items():
        with contextlib.suppress(Forbidden):
            # These are the function's own answers, so the gateway let the request in.
            with contextlib.suppress(BadInput, NotFound):
                request()
            admitted.add(name)
    if admitted != allowed:
        raise FlipbenchError(f"It allows {_listed(admitted)}, and should allow {_listed(allowed)}.")
    return f"It allows {_listed(admitted)}, and refuses {_listed(requests.keys() - admitted)}."


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names)) or "nothing"


def _wait_for(what: str, seconds: float, look: Callable[[], T]) -> T:
    """Returns the first answer of `look` that is true."""
    until = time.monotonic() + seconds
    while not (answer := look()):
        if time.monotonic() > until:
            raise FlipbenchError(f"Gave up waiting for {what} after {units.format_duration(seconds)}.")
        time.sleep(_POLL_SECONDS)
    return answer
