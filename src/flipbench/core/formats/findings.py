"""Findings: the closed list of reasons to doubt or qualify a number, each with its remedy."""

from typing import Literal, NamedTuple

from flipbench.core.models import StoredModel

Severity = Literal["info", "warning", "error"]

FindingCode = Literal[
    "io-error",
    "interrupted",
    "lost-job",
    "no-io",
    "command-failed",
    "target-untouched",
    "folder-unused",
    "cache-kept",
    "depth-not-reached",
    "rate-not-reached",
    "held-back",
    "ran-alone",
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


class CodeEntry(NamedTuple):
    severity: Severity
    # When the finding is given. `make docs` puts the entries in the manual.
    when: str
    remedy: str


CODES: dict[FindingCode, CodeEntry] = {
    "io-error": CodeEntry(
        "error",
        "fio reported an error or gave no results, or its writes could not be synced.",
        "Fix what fio reports, then run it again.",
    ),
    "command-failed": CodeEntry(
        "error",
        "A workload's `command` or `prepare` failed, overran, left a process running, or printed no figure.",
        "Fix the command, then run it again.",
    ),
    "target-untouched": CodeEntry(
        "warning",
        "A command did not use its folder, and the target saw next to no I/O. It may withhold a verdict.",
        "Have the command work in the folder that it starts in.",
    ),
    "folder-unused": CodeEntry(
        "warning",
        "A command did not use its folder, but the target saw I/O, which may be its own or another program's.",
        "Check that the command's files are on the target, or have it work in the folder that it starts in.",
    ),
    "cache-kept": CodeEntry(
        "warning",
        "The files that `prepare` wrote could not be evicted, so a command may have read them from memory.",
        "Prepare more data than fits in memory, or read it as the speed with a warm cache.",
    ),
    "interrupted": CodeEntry(
        "error",
        "fio was stopped, stalled, or ended before its runtime.",
        "Find what stopped or stalled fio, then run it again in full.",
    ),
    "lost-job": CodeEntry(
        "error",
        "Some of the jobs did no I/O.",
        "Check that every job could open its file, then run it again.",
    ),
    "no-io": CodeEntry(
        "error",
        "No I/O finished.",
        "Check that the target answers, or lengthen the trial.",
    ),
    "depth-not-reached": CodeEntry(
        "warning",
        "`iodepth` is above 1 with a synchronous engine, buffered libaio or `posixaio` on Linux; or a "
        "job's submit calls did the I/O themselves; or under half of the I/Os were issued near it.",
        "Use direct I/O with an asynchronous engine, or more jobs.",
    ),
    "rate-not-reached": CodeEntry(
        "warning",
        "Under 95% of the offered rate was reached.",
        "Raise iodepth or numjobs; if the rate stays, it is the target's limit.",
    ),
    "held-back": CodeEntry(
        "warning",
        "Under an offered rate, the wait of I/Os that were sent late adds over 10% to the mean latency. It is counted.",
        "If the storage could have served them meanwhile, raise numjobs.",
    ),
    "ran-alone": CodeEntry(
        "warning",
        "A job with a rate outlasted those without. Unless they were `time_based`, its latency is only a lower bound.",
        "Give the workload a runtime, or lower the size of the job with a rate until it ends with the others.",
    ),
    "untimed-wait": CodeEntry(
        "warning",
        "Opening and closing files, which fio does not time, adds over 10% to the mean latency; or a "
        "paced or deep job does so, and the time is unknown; or mixed block sizes may hide a stall.",
        "Judge latency, which is the mean, or iops.",
    ),
    "mix-differs": CodeEntry(
        "info",
        "The storage's speed decides each job's share of the I/Os, so a percentile is that of the "
        "slowest job and direction. Or one job filled its fresh files before the others ended, which "
        "withholds the verdict.",
        "Name each job, to see its own figures and to give it its own `expect`.",
    ),
    "same-files": CodeEntry(
        "warning",
        "Arms that differ in a hook used the same files, and the hook does not say whether it `changes_storage`.",
        "Give the hook changes_storage: true if it acts as files are written, or else false.",
    ),
    "sampled-average-off": CodeEntry(
        "warning",
        "In imported output, fio's sampled `bw avg` is over 5% from the total.",
        "Quote the total (bytes over time), not fio's sampled average.",
    ),
    "operations-unclear": CodeEntry(
        "warning",
        "In imported output, a metadata job has files of several blocks, or their size is not shown.",
        "Set filesize to one block, such as filesize=4k.",
    ),
    "options-differ": CodeEntry(
        "error",
        "Two imported sides did not do the same work, or percentiles from build `b5a777c` leave out their syncs.",
        "Repeat both sides with the same options, or declare it with --vary.",
    ),
    "single-run": CodeEntry(
        "warning",
        "A side has one run, which cannot show its own noise.",
        "Repeat each side, or let `flipbench run` interleave them.",
    ),
    "not-interleaved": CodeEntry(
        "warning",
        "The arms did not take turns. The interval covers drift only as large as the spread of their trials.",
        "Repeat it in the other order before relying on a small change.",
    ),
    "setting-not-proved": CodeEntry(
        "error",
        "The live connection, or a reading afterwards, did not show the arm's setting.",
        "Check that the setting can take effect and nobody else changes it.",
    ),
    "fits-in-cache": CodeEntry(
        "warning",
        "Memory answered direct I/O or most `stat` calls, which withholds the verdict; the target is tmpfs or "
        "ramfs; buffered I/O fits the client's memory; or reads fit FSx's RAM and NVMe cache, or were 90% hits; "
        "or a tenth of `stat` calls were cached.",
        "Raise working_set well above the cache to measure the storage behind it.",
    ),
    "carry-over": CodeEntry(
        "warning",
        "A trial is slower after one arm than after the other, so the verdict is withheld.",
        "Lengthen trial.pause until the effect of a trial is over before the next.",
    ),
    "not-sustained": CodeEntry(
        "warning",
        "The second half of the long trials differs from the counted figure.",
        "Lengthen trial.ramp, to measure the storage under lasting load.",
    ),
    "drift": CodeEntry(
        "warning",
        "Trials rose, fell or stepped by more than the margin, or all changed speed by 15% while they ran.",
        "Add trial.warmup_rounds or trial.soak, so that counting starts in a steady state.",
    ),
    "outlier": CodeEntry(
        "warning",
        "A few trials stand apart by more than the margin, or some seconds ran at under 60% of their "
        "trial's usual rate.",
        "Look for stalls: use longer trials or more rounds, and compare metric p99.9.",
    ),
    "too-few-ios": CodeEntry(
        "warning",
        "A trial has fewer than five I/Os beyond the percentile that is judged, or too few for a capacity.",
        "Lengthen the trial.",
    ),
    "cpu-unclear": CodeEntry(
        "error",
        "The CPU time that is judged could not be told from other programs' load, or from the clock's ticks.",
        "Run it when the client is otherwise idle.",
    ),
    "bound-not-met": CodeEntry(
        "warning",
        "No rate that a `capacity` search tried was within its bound.",
        "Loosen the bound, or use faster storage.",
    ),
    "no-crossing": CodeEntry(
        "warning",
        "The trials do not show where latency crosses the bound, so the capacity has no interval.",
        "Use longer trials or more rounds, or a bound further above the idle latency.",
    ),
    "depth-ceiling": CodeEntry(
        "warning",
        "A higher rate needs more jobs than the clients can run, or larger fresh files. A capacity is a lower bound.",
        "Use more clients or, if the files are too small to share among more jobs, raise size.",
    ),
    "capped": CodeEntry(
        "warning",
        "Both arms are at one limit, or at their offered rate, and no change beyond the margin was found.",
        "Raise that limit, or compare server CPU per operation with diagnose.rounds.",
    ),
    "bursting": CodeEntry(
        "warning",
        "The load was 15% or more above the sustained rate, on burst credits.",
        "Plan on the baseline rate, or spend the credits first with trial.soak.",
    ),
    "client-bound": CodeEntry(
        "warning",
        "The limit was the client's; or other programs, or a network mount, kept its cores busy.",
        "Use a larger client, more clients, or more jobs and connections.",
    ),
    "other-traffic": CodeEntry(
        "warning",
        "An FSx or existing EFS file system, or an existing ONTAP volume, served 25% more than the clients moved.",
        "Run it when the target is otherwise idle.",
    ),
    "start-skew": CodeEntry(
        "warning",
        "Clients ran together for under 95% of a trial.",
        "Check the clients' clocks, or lengthen trial.runtime.",
    ),
    "clock-off": CodeEntry(
        "warning",
        "A client's clock was over 2 s from AWS's, and was corrected for; or it could not be checked, "
        "which fails a trial of several clients.",
        "Synchronise the client's clock, and let it reach S3 on port 443.",
    ),
    "layout-differs": CodeEntry(
        "warning",
        "One arm's files lie in far more pieces than the other's.",
        "Use smaller files, which are written anew for each trial, or a file system with more free space.",
    ),
    "single-sample": CodeEntry(
        "warning",
        "Each arm had its own created storage or its own clients, and the interval leaves out how much those vary.",
        "Run the study again, on new volumes and clients, before relying on a small change.",
    ),
    "metrics-missing": CodeEntry(
        "info",
        "CloudWatch lacked a covered minute, or the diagnosis did not run as the counted trials did.",
        "Look in CloudWatch later, or raise diagnose.rounds.",
    ),
    "fio-message": CodeEntry(
        "info",
        "Imported output has a message from fio.",
        "Check that it does not change what was measured.",
    ),
    "unpaired": CodeEntry(
        "warning",
        "An imported workload has no counterpart on the other side.",
        "Run it on the other side too, or declare the difference with --vary.",
    ),
    "short-run": CodeEntry(
        "warning",
        "In `compare`, a fio run lasted under a second. In a study, a trial of `create` or `delete` "
        "lasted under 250 ms, or a stated `runtime` or `pause` left rounds too close together.",
        "Use time_based with a runtime of ten seconds or more.",
    ),
    "environment": CodeEntry(
        "info",
        "What differs between the studies that are compared, or since a study was resumed.",
        "Check that only what you meant to test has changed.",
    ),
    "not-read": CodeEntry(
        "warning",
        "A file is not fio output that can be read.",
        "Give fio's whole output, or take the file out of the folder.",
    ),
    "files-left": CodeEntry(
        "warning",
        "The study's folder could not be removed, or its scratch volume stays in ONTAP's recovery queue.",
        "Delete that folder from any machine that can reach it.",
    ),
    "storage-filling": CodeEntry(
        "warning",
        "With `accept_full_ssd`, the study's files take an SSD tier or a volume past 80%; or the "
        "volume's snapshots will keep them.",
        "Write less data, or add capacity first.",
    ),
    "service-window": CodeEntry(
        "warning",
        "The study may meet FSx's daily backup or weekly maintenance, or some trials did.",
        "Run it outside that half hour, or move the window.",
    ),
    "weak-session": CodeEntry(
        "warning",
        "Someone connected while the study had encryption or signing off, and their SMB session is still without it.",
        "Close those sessions, so that their clients connect again.",
    ),
    "not-restored": CodeEntry(
        "error",
        "A setting or resource could not be put back.",
        "Put it back by hand, or fix the cause and run `flipbench cleanup`.",
    ),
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
    entry = CODES[code]
    return Finding(code=code, severity=entry.severity, message=message, remedy=remedy or entry.remedy)
