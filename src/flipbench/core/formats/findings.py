"""Findings: the closed list of reasons to doubt or qualify a number, each with its remedy."""

from typing import Literal

from flipbench.core.models import StoredModel

Severity = Literal["info", "warning", "error"]

FindingCode = Literal[
    "io-error",
    "interrupted",
    "lost-job",
    "no-io",
    "depth-not-reached",
    "rate-not-reached",
    "held-back",
    "untimed-wait",
    "mix-differs",
    "same-files",
    "sampled-average-off",
    "operations-unclear",
    "options-differ",
    "single-run",
    "not-interleaved",
    "setting-not-proved",
    "fits-in-cache",
    "carry-over",
    "not-sustained",
    "drift",
    "outlier",
    "too-few-ios",
    "cpu-unclear",
    "bound-not-met",
    "no-crossing",
    "depth-ceiling",
    "capped",
    "bursting",
    "client-bound",
    "other-traffic",
    "start-skew",
    "clock-off",
    "layout-differs",
    "single-sample",
    "metrics-missing",
    "fio-message",
    "unpaired",
    "short-run",
    "environment",
    "not-read",
    "files-left",
    "not-restored",
    "storage-filling",
    "service-window",
    "weak-session",
]

CODES: dict[FindingCode, tuple[Severity, str]] = {
    "io-error": ("error", "Fix what fio reports, then run it again."),
    "interrupted": ("error", "Find what stopped or stalled fio, then run it again in full."),
    "lost-job": ("error", "Check that every job could open its file, then run it again."),
    "no-io": ("error", "Check that the target answers, or lengthen the trial."),
    "depth-not-reached": ("warning", "Use direct I/O with an asynchronous engine, or more jobs."),
    "rate-not-reached": ("warning", "Raise iodepth or numjobs; if the rate stays, it is the target's limit."),
    "held-back": ("warning", "If the storage could have served them meanwhile, raise numjobs."),
    "untimed-wait": ("warning", "Judge latency, which is the mean, or iops."),
    "mix-differs": ("info", "Name each job, to see its own figures and to give it its own `expect`."),
    "same-files": ("warning", "Give the hook changes_storage: true if it acts as files are written, or else false."),
    "sampled-average-off": ("warning", "Quote the total (bytes over time), not fio's sampled average."),
    "operations-unclear": ("warning", "Set filesize to one block, such as filesize=4k."),
    "options-differ": ("error", "Repeat both sides with the same options, or declare it with --vary."),
    "single-run": ("warning", "Repeat each side, or let `flipbench run` interleave them."),
    "not-interleaved": ("warning", "Repeat it in the other order before relying on a small change."),
    "setting-not-proved": ("error", "Check that the setting can take effect and nobody else changes it."),
    "fits-in-cache": ("warning", "Raise working_set well above the cache to measure the storage behind it."),
    "carry-over": ("warning", "Lengthen trial.pause until the effect of a trial is over before the next."),
    "not-sustained": ("warning", "Lengthen trial.ramp, to measure the storage under lasting load."),
    "drift": ("warning", "Add trial.warmup_rounds or trial.soak, so that counting starts in a steady state."),
    "outlier": ("warning", "Look for stalls: use longer trials or more rounds, and compare metric p99.9."),
    "too-few-ios": ("warning", "Lengthen the trial."),
    "cpu-unclear": ("error", "Run it when the client is otherwise idle."),
    "bound-not-met": ("warning", "Loosen the bound, or use faster storage."),
    "no-crossing": ("warning", "Use longer trials or more rounds, or a bound further above the idle latency."),
    "depth-ceiling": ("warning", "Raise numjobs or iodepth until latency passes the bound."),
    "capped": ("warning", "Raise that limit, or compare server CPU per operation with diagnose.rounds."),
    "bursting": ("warning", "Plan on the baseline rate, or spend the credits first with trial.soak."),
    "client-bound": ("warning", "Use a larger client, more clients, or more jobs and connections."),
    "other-traffic": ("warning", "Run it when the target is otherwise idle."),
    "start-skew": ("warning", "Check the clients' clocks, or lengthen trial.runtime."),
    "clock-off": ("warning", "Synchronise the client's clock, and let it reach S3 on port 443."),
    "layout-differs": (
        "warning",
        "Use smaller files, which are written anew for each trial, or a file system with more free space.",
    ),
    "single-sample": ("warning", "Run the study again, on new volumes and clients, before relying on a small change."),
    "metrics-missing": ("info", "Look in CloudWatch later, or raise diagnose.rounds."),
    "fio-message": ("info", "Check that it does not change what was measured."),
    "unpaired": ("warning", "Run it on the other side too, or declare the difference with --vary."),
    "short-run": ("warning", "Use time_based with a runtime of ten seconds or more."),
    "environment": ("info", "Check that only what you meant to test has changed."),
    "not-read": ("warning", "Give fio's whole output, or take the file out of the folder."),
    "files-left": ("warning", "Delete that folder from any machine that can reach it."),
    "storage-filling": ("warning", "Write less data, or add capacity first."),
    "service-window": ("warning", "Run it outside that half hour, or move the window."),
    "weak-session": ("warning", "Close those sessions, so that their clients connect again."),
    "not-restored": ("error", "Put it back by hand, or fix the cause and run `flipbench cleanup`."),
}


class Finding(StoredModel):
    # A FindingCode. It is stored as plain text, so that a result from a later release still opens.
    code: str
    severity: Severity
    message: str
    remedy: str = ""

    def reworded(self, message: str) -> "Finding":
        """Returns the same finding with another message."""
        return self.model_copy(update={"message": message})


def new_finding(code: FindingCode, message: str, remedy: str = "") -> Finding:
    """Returns a finding with its code's severity and, unless a better one is given, its code's remedy."""
    severity, usual_remedy = CODES[code]
    return Finding(code=code, severity=severity, message=message, remedy=remedy or usual_remedy)
