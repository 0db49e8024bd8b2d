"""A log's prefixes and wrapping change nothing that is read from it."""

import json
from itertools import zip_longest

import pytest

from flipbench.results.imported.inspection import inspect_run
from tests.results.imported.samples import codes, document, entry, normal, opening, run, runs, terse

COMMAND = "--name=job --rw=randread \\\n  --size=1g --direct=1"
STOPPED = "fio: terminating on signal 2"


def outputs(iops=1000):
    return {
        "normal": normal(command=COMMAND, iops=iops, between="job: Laying out IO file (1 file / 1024MiB)\n"),
        "json": document(entry(iops, options={"direct": "1"})),
        "terse": f"$ fio {COMMAND}\n{terse(iops)}",
        "stopped": normal(command=COMMAND, iops=iops, between=f"{STOPPED}\n"),
    }


def prefixed(prefix):
    return lambda text: "".join(f"{prefix(n, line)}{line}\n" for n, line in enumerate(text.splitlines()))


def records(text, **labels):
    return [
        {"time": f"2026-01-05T10:00:{n % 60:02}Z", "log": line} | labels for n, line in enumerate(text.splitlines(True))
    ]


def json_lines(found):
    return "".join(f"{json.dumps(record)}\n" for record in found)


def ansible(text, indent=None):
    result = {"rc": 0, "stdout": text.rstrip(), "stdout_lines": text.splitlines()}
    return f"changed: [db1] => {json.dumps(result, indent=indent)}\n"


timestamps = prefixed(lambda n, _: f"2026-01-05T10:00:{n % 60:02}.{n * 37}Z ")
LOGS = {
    "timestamps": timestamps,
    "syslog over a new year": prefixed(
        lambda n, _: f"{'Dec 31 23' if n < 4 else 'Jan  1 00'}:00:00 db1 sh[{n // 9}]: "
    ),
    "kernel clock": prefixed(lambda n, _: f"[{n * 7.31:9.3f}] "),
    "line numbers": prefixed(lambda n, _: f"{n + 1:6}\t"),
    "grep": prefixed(lambda n, _: f"out/a.log:{n}:"),
    "levels": prefixed(lambda n, line: f"10:00:00,{n:03} {'ERROR' if line == STOPPED else 'INFO '}| "),
    "host": prefixed(lambda *_: "db1: "),
    "mail": prefixed(lambda *_: "> > "),
    "one string": json.dumps,
    "a string in a string": lambda text: json.dumps({"body": json.dumps({"out": text.replace("\n", "\r\n")})}),
    "ansible": ansible,
    "ansible with timestamps": lambda text: timestamps(ansible(text, 4)),
    "timestamps in ansible": lambda text: ansible(timestamps(text)),
    "json lines": lambda text: json_lines(records(text)),
    "events": lambda text: json.dumps({"events": records(text)}, indent=2),
    "logfmt": lambda text: "".join(f'time="10:00:00" level=info msg={json.dumps(x)}\n' for x in text.splitlines()),
}


def read(text):
    return [inspect_run("out", found).model_dump() for found in runs(text)]


@pytest.mark.parametrize("form", outputs())
@pytest.mark.parametrize("log", LOGS)
def test_a_log_reads_as_the_plain_output_does(log, form):
    text = outputs()[form]
    assert read(LOGS[log](text)) == read(text)


def test_a_wrappers_command_and_standard_error_are_read_too():
    command = ["fio", "--name=job", "--rw=randread", "--direct=1"]
    found = run(json.dumps({"stdout": normal(), "stderr": STOPPED, "cmd": command}))
    assert (found.groups[0].work.get("direct"), codes(found)) == ("1", ["interrupted"])


def test_plain_output_beside_a_log_is_left_alone():
    plain = normal("job1", iops=500, command="--name=job1 --rw=randread --direct=1")
    assert [each["groups"] for each in read(plain + LOGS["host"](normal()))] == [
        each["groups"] for each in read(plain + normal())
    ]


@pytest.mark.parametrize("form", outputs())
@pytest.mark.parametrize(
    ("names", "log"),
    [
        (("[pod/red/fio]", "[pod/light-blue/fio]"), lambda name, text: prefixed(lambda *_: f"{name} ")(text)),
        (("10.0.0.1:", "10.0.0.2:"), lambda name, text: timestamps(prefixed(lambda *_: f"{name} ")(text))),
        (("0:", "1:"), lambda name, text: prefixed(lambda *_: f"{name} ")(timestamps(text))),
        (("red", "blue"), lambda name, text: json_lines(records(text, kubernetes={"pod": name}))),
    ],
)
def test_the_mixed_lines_of_two_machines_are_two_runs(form, names, log):
    texts = [outputs(2000)[form], outputs(500)["normal" if form == "stopped" else form]]
    lines = [log(name, text).splitlines(True) for name, text in zip(names, texts, strict=True)]
    found = read("".join(line for pair in zip_longest(*lines, fillvalue="") for line in pair))
    assert [each["groups"] for each in found] == [read(text)[0]["groups"] for text in texts]
    assert [each["findings"] for each in found] == [read(text)[0]["findings"] for text in texts]
    assert [each["notes"][-1].split()[-1] for each in found] == [*names]


@pytest.mark.parametrize("log", ["ansible", "json lines"])
def test_a_run_that_failed_before_it_started_is_found_in_json(log):
    text = opening().partition("Starting")[0] + "error: too many jobs\n"
    assert codes(run(LOGS[log](text))) == ["io-error", "no-io"]
