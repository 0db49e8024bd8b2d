import pytest

from tests.results.imported.samples import CLOSING, codes, document, entry, job_lines, normal, opening, run

TIMED = {"time_based": "", "runtime": "10"}
COMMAND = "--name=job --rw=randread --time_based --runtime=10 --numjobs=2"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (normal(), []),
        (normal(error=28), ["io-error"]),
        (document(entry(error=5)), ["io-error"]),
        (document(entry(0, error=22)), ["io-error", "no-io"]),
        (opening() + "error: too many jobs\n", ["io-error", "no-io"]),
        (normal(between="fio: terminating on signal 2\n"), ["interrupted"]),
        (document(entry(seconds=4, options=TIMED)), ["interrupted"]),
        (document(entry(seconds=4, options={"runtime": "10"})), []),
        (document(entry(seconds=4, options=TIMED | {"ss": "iops:1%"})), []),
        (normal().partition("   bw (")[0], ["interrupted"]),
        (opening(jobs=2) + job_lines(), ["interrupted"]),
        (opening(jobs=2) + job_lines() + CLOSING, ["lost-job"]),
        (job_lines() + CLOSING + "   READ: bw=8000KiB/s (8192kB/s), io=78.1MiB (81.9MB)\n", ["lost-job"]),
        (document(entry(), entry(0)), ["lost-job"]),
        (document(entry(options=TIMED | {"numjobs": "4"}, job_runtime=30_000)), ["lost-job"]),
        (document(entry(options=TIMED | {"numjobs": "4"}, job_runtime=40_000)), []),
        (normal(jobs=4, between="fio: file creation disallowed by allow_file_create=0\n"), ["lost-job"]),
        (normal(jobs=2, command=COMMAND, between="Jobs: 1 (f=1): [r(1),_(1)][20.0%]\n" * 3), ["lost-job"]),
        (normal(jobs=2, command=COMMAND, between="Jobs: 1 (f=1): [r(1),_(1)][8.9%]\n"), []),
        (normal(depth=32), ["depth-not-reached"]),
        (normal(depth=32, engine="io_uring"), ["depth-not-reached"]),
        (document(entry(options={"ioengine": "libaio", "iodepth": "8"})), ["depth-not-reached"]),
        (document(entry(options={"ioengine": "libaio", "iodepth": "8", "direct": "1"}, iodepth_level={"8": 99})), []),
        (document(entry(options={"rate_iops": "2000"})), ["rate-not-reached"]),
        (document(entry(options={"rate_iops": "2000", "rate": "4000k"})), ["held-back"]),
        (normal(sampled=0.94), ["sampled-average-off"]),
        (normal(sampled=0.96), []),
        (normal(sampled=0.25, jobs=4), []),
        (normal(sampled=0.5, jobs=4), ["sampled-average-off"]),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_a_run_gets_the_findings_that_it_deserves(text, expected):
    assert codes(run(text)) == expected


def test_an_error_in_one_group_spares_the_others():
    found = run(document(entry(), entry(groupid=1, jobname="second", error=5)))
    assert [group.failure and group.failure.code for group in found.groups] == [None, "io-error"]
    assert found.findings[0].message.startswith("second: ")
