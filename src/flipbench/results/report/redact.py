"""Hides account, resource and host names, before anything is rendered, so that no format or chart can leak one.

Names are found in two ways: where the bundle keeps them (a target's `server`, a client's `host`), and by
their shape (ARNs, AWS ids, addresses, paths). Each becomes a numbered stand-in, the same one everywhere,
so that two arms on two volumes can still be told apart.
"""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, TypeVar

from pydantic import BaseModel

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.core.formats.trials import Proof
from flipbench.core.measure.command import OUTPUT_FOLLOWS
from flipbench.results.report.sources import JobSource, Sources

T = TypeVar("T")
# A key, or its last word, to the kind of name that stands under it.
_KINDS = {
    key: kind
    for kind, keys in {
        "host": "host hosts hostname server smb_names address addresses endpoint domain realm dns_name node nodes "
        "kerberos_name portals",
        "path": "path export folder directory bundle junction_path prefix",
        "secret": "secret",
        "account": "account user username principal",
        "resource": "share volume svm svm_name volume_name uuid file_system aggregate bucket image device_id",
    }.items()
    for key in keys.split()
}
_EDGE = "A-Za-z0-9"
_IDS = {
    "resource": (
        r"arn:aws[\w-]*:[^\s\"',]*[^\s\"',.)]"
        r"|[in]qn\.\d{4}-\d\d\.[\w.:-]*\w"
        r"|(?:fs|fsvol|fsmt|fsap|svm|vol|snap|i|mi|ami|eni|sg|subnet|vpc|lt)-[0-9a-f]{8,40}(?:\.[\w-]+)*"
        r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    )
}
_SHAPES = {
    "host": (
        r"(?:[\w-]{1,63}\.){1,8}(?:com|net|org|io|jp|aws|internal|local|lan|corp|test|example)(?:\.[a-z]{2})?"
        r"|\d{1,3}(?:\.\d{1,3}){3}|ip(?:-\d{1,3}){4}|EC2AMAZ-\w+"
        r"|(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}:){1,6}(?::[0-9a-f]{1,4}){1,6}"
    ),
    "account": r"(?<![.,])\d{12}(?![.,]\d)",
    "path": (
        r"(?:(?<![/)\]%])(?:s3:/)?/(?=[\w./])|[A-Za-z]:\\|\\\\(?=\w)|path-\d+[/\\])"
        r"[^\s\"'`,;:)<>]*[^\s\"'`,;:.)<>]"
    ),
}
# Fields that hold our own words. A share named `same` must not change a verdict.
_OURS = frozenset({"code", "severity", "verdict", "metric", "status", "gate", "kind", "unit", "label", "rw", "preset"})
# Commands and what they print can hold anything, such as a token. Each of these runs to the end of its text.
_HOOK_TEXT = (
    (re.compile(r"(hook\.\S+ on .+? (?:is not|may not be) back at ).*", re.DOTALL), r"\1its original value."),
    (re.compile(r"(hook\.\S+ should be .+? read back as ).*", re.DOTALL), r"\1another value."),
    (re.compile(r"(To put it back by hand: )(?:cd .*?)?FLIPBENCH_VALUE=.*", re.DOTALL), r"\1see the full report."),
    (re.compile(r"(command of hook\.\S+ exited with code -?\d+) \(.*", re.DOTALL), r"\1."),
    (re.compile(f" ?{OUTPUT_FOLLOWS}.*", re.DOTALL), ""),
)
_JOB_NAME = re.compile(r"^description=.*\n", re.MULTILINE)
_ONLY_FIGURES = frozenset({"flows", "readings", "loads", "bytes_per_second", "depth_shares", "changes", "tier_use"})


def redacted(result: Result, evidence: Evidence, sources: Sources) -> tuple[Result, Evidence, Sources]:
    """Returns anonymous copies. The evidence has no inventory and no histograms, which no report reads."""
    study = _parsed(sources.study)
    hider = _Redactor()
    reports = (report for block in evidence.blocks for report in block.clients.values())
    facts = [evidence.inventory, evidence.plan and evidence.plan.rig, study, *reports]
    hider.learn([*facts, {"bundle": result.bundle}, *(arm.environment for arm in result.arms)])
    if evidence.plan is None:
        # An imported arm's target is the file or folder that it was read from.
        hider.learn({"path": [arm.target for arm in result.arms if arm.target != arm.name]})
    hidden_result = hider.hide(_without_commands(result))
    plan = evidence.plan and evidence.plan.model_copy(update={"notices": hider.hide(evidence.plan.notices)})
    hidden = Evidence(plan=plan, server=evidence.server)
    good = evidence.good_ids()
    for block in evidence.blocks:
        unused = {place for place, trial in enumerate(block.trials) if id(trial) not in good}
        hidden.keep(hider.hide(block.model_copy(update={"clients": {}})), unused)
    if isinstance(study, dict) and isinstance(study.get("hooks"), dict):
        # A command can name anything.
        study["hooks"] = {name: {"get": "hidden", "set": "hidden"} for name in study["hooks"]}
    if isinstance(study, dict):
        _hide_commands(study)
    text = json.dumps(hider.hide(study), indent=1, ensure_ascii=False) if study else ""
    jobs = [
        JobSource(hider.hide(job.workload), hider.hide(job.arms), _JOB_NAME.sub("", job.text)) for job in sources.jobs
    ]
    return hidden_result, hidden, Sources(text, jobs, sources.jobs_left_out)


def name_hider(documents: list[object]) -> Callable[[str], str]:
    """Returns a function that hides, in any text, the names that these documents hold and all that looks like one."""
    hider = _Redactor()
    hider.learn(documents)
    return hider.hide


def _without_commands(result: Result) -> Result:
    """Returns a copy without the commands, and with a number for each value of a variable."""
    copy = result.model_copy(deep=True)
    numbers: dict[tuple[str, str], int] = {}
    for workload in copy.workloads:
        workload.command = workload.command and "hidden"
    for arm in copy.arms:
        for name, value in arm.env.items():
            arm.env[name] = f"value-{numbers.setdefault((name, value), len(numbers) + 1)}"
            for keys in (arm.factors, arm.varied):
                if f"env.{name}" in keys:
                    keys[f"env.{name}"] = arm.env[name]
    return copy


def _hide_commands(study: dict[str, Any]) -> None:
    for workload in study.get("workloads", []):
        workload.update({key: "hidden" for key in ("command", "prepare", "study_dir") if workload.get(key)})
        if workload.get("figure"):
            workload["figure"]["pattern"] = "(hidden)"
    for arm in study.get("arms", []):
        if isinstance(arm, dict) and arm.get("env"):
            arm["env"] = dict.fromkeys(arm["env"], "hidden")


def _parsed(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return None


class _Redactor:
    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._done: dict[str, str] = {}

    def learn(self, value: object, key: str = "") -> None:
        if isinstance(value, BaseModel | dict):
            for name, inner in value.items() if isinstance(value, dict) else value:
                self.learn([name, inner] if key == "hosts" else inner, key if key == "hosts" else str(name))
        elif isinstance(value, list | tuple):
            for inner in value:
                self.learn(inner, key)
        elif isinstance(value, str) and any(c.isalnum() for c in value):
            key = re.sub(r"\W", "_", key.lower())
            if kind := _KINDS.get(key) or _KINDS.get(key.rpartition("_")[2]):
                self._kinds.setdefault(value.lower(), kind)
                if kind == "host" and re.match(r"[A-Za-z][\w-]*\.", value):
                    self._kinds.setdefault(value.lower().partition(".")[0], kind)

    def hide(self, value: T) -> T:
        hidden: Any = value
        if isinstance(value, str):
            hidden = self._text(value)
        elif isinstance(value, BaseModel):
            kept = _OURS | _ONLY_FIGURES
            fields = {name: self.hide(inner) for name, inner in value if name not in kept}
            if isinstance(value, Proof) and value.setting.startswith("hook."):
                # It quotes what the hook printed.
                fields["evidence"] = "See the full report."
            for name in ("jobs", "job_changes"):
                if isinstance(by_job := fields.get(name), dict):
                    fields[name] = {self._text(job): inner for job, inner in by_job.items()}
            hidden = value.model_copy(update=fields)
        elif isinstance(value, dict):
            hidden = {name: inner if name in ("kind", "rw") else self.hide(inner) for name, inner in value.items()}
        elif isinstance(value, list):
            hidden = [*map(self.hide, value)]
        return hidden  # type: ignore[no-any-return]

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        """Returns what to hide, in order: ids first, and paths last, once the names with spaces in them are gone."""
        known = {"known": "|".join(map(re.escape, sorted(self._kinds, key=len, reverse=True))) or "(?!)"}
        choices = ("|".join(f"(?P<{k}>{shape})" for k, shape in shapes.items()) for shapes in (_IDS, known, _SHAPES))
        return [re.compile(rf"(?:(?<![{_EDGE}])|(?=\\\\))(?:{one})(?![{_EDGE}])", re.IGNORECASE) for one in choices]

    def _text(self, text: str) -> str:
        if text not in self._done:
            cut = reduce(lambda rest, rule: rule[0].sub(rule[1], rest), _HOOK_TEXT, text)
            self._done[text] = reduce(lambda rest, pattern: pattern.sub(self._stand_in, rest), self._patterns, cut)
        return self._done[text]

    def _stand_in(self, match: re.Match[str]) -> str:
        if match[0] not in self._stand_ins:
            kind = self._kinds.get(match[0].lower(), "name") if match.lastgroup == "known" else str(match.lastgroup)
            self._counts[kind] += 1
            self._stand_ins[match[0]] = f"{kind}-{self._counts[kind]}"
        return self._stand_ins[match[0]]
