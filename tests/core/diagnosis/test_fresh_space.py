"""A timed trial of fresh files needs only what its storage can take, and is ended there."""

import configparser
import json
import subprocess

import pytest

from flipbench.core.diagnosis import fresh_space
from flipbench.core.diagnosis.space import check_space
from flipbench.core.errors import BadInput
from flipbench.core.formats.inventory import Inventory
from flipbench.core.measure.outcome import read_outcome
from flipbench.core.planning.blocks import Block
from flipbench.core.planning.orders import command_orders
from flipbench.core.units import GIB, MIB
from tests.planned import planned

FSX = {"kind": "fsx-ontap", "throughput_capacity": 128}
INGEST = {"rw": "randwrite", "bs": "1m", "numjobs": 64, "size": "128g", "files": "fresh"}
TEN_MINUTES = {"runtime": "10m", "ramp": "10s"}


def plan_of(workload=None, **keys):
    usual = {"target": FSX, "trial": TEN_MINUTES, "stop": {"rounds": 2}, "workloads": [INGEST | (workload or {})]}
    return planned(**usual | keys)


def job_file(plan, limits, **block):
    command = [Block(**{"kind": "counted", "phase": 0, "arm": 0, "workloads": [0]} | block)]
    return command_orders(plan, command, "00002", 0, lambda workload, arm: limits)[0].job


@pytest.mark.parametrize("clients", [1, 4])
def test_ten_minutes_of_writes_fit_on_the_smallest_file_system_however_large_their_files(clients):
    plan = plan_of(clients={"count": clients})
    assert check_space(plan, Inventory()) == []
    needed_bytes = clients * fresh_space.client_bytes(plan, Inventory(), 0, 0)
    # 610 s at the 600 MB/s of its disks, and a quarter more.
    assert needed_bytes == pytest.approx(1.25 * 600e6 * 610)


@pytest.mark.parametrize(
    ("workload", "keys"),
    [
        ({}, {"trial": {"runtime": "none"}}),
        ({}, {"trial": TEN_MINUTES | {"soak": "30m"}}),
        ({}, {"trial": {"runtime": "50m"}}),
        ({"direct": 0}, {}),
        ({"bs": "512"}, {}),
        ({"fallocate": "native"}, {}),
        ({"buffer_compress_percentage": 90}, {}),
        ({}, {"target": FSX | {"protocol": "smb"}, "clients": {"os": "windows"}}),
    ],
)
def test_what_may_take_more_is_still_refused(workload, keys):
    with pytest.raises(BadInput, match="Too little space"):
        check_space(plan_of(workload, **keys), Inventory())


@pytest.mark.parametrize("block", [{}, {"kind": "soak", "runtime_seconds": 7200}, {"kind": "diagnose"}])
def test_no_kind_of_trial_may_write_more_than_was_approved(block):
    plan, parser = plan_of(), configparser.ConfigParser(default_section="global")
    parser.read_string(job_file(plan, fresh_space.job_limits(plan, Inventory(), 0, 0), **block))
    jobs = [parser[name] for name in parser.sections()]
    assert (len(jobs), any("time_based" in job for job in jobs)) == (128, False)
    assert sum(int(job["io_size"]) for job in jobs) <= fresh_space.client_bytes(plan, Inventory(), 0, 0) < 500 * GIB


def test_files_that_are_small_enough_are_left_as_they_are():
    assert fresh_space.job_limits(plan_of({"size": "1g"}), Inventory(), 0, 0) is None


def test_real_fio_ends_at_the_approved_bytes(tmp_path):
    plan = plan_of(
        {"numjobs": 2, "size": "1g", "direct": 0, "ioengine": "psync"}, trial={"runtime": "30s", "ramp": "10s"}
    )
    (tmp_path / "job.fio").write_text(job_file(plan, [8 * MIB, 8 * MIB]))
    done = subprocess.run(["fio", "--output-format=json", "job.fio"], cwd=tmp_path, capture_output=True, check=True)
    written = [job["write"]["io_bytes"] for job in json.loads(done.stdout)["jobs"]]
    assert written == [2 * MIB, 2 * MIB, 6 * MIB, 6 * MIB]
    assert sum(path.stat().st_blocks * 512 for path in tmp_path.glob("fresh.*")) < 17 * MIB


@pytest.fixture(scope="module")
def ended_at_its_limit(tmp_path_factory):
    """What real fio says of two jobs that wrote all that they were allowed."""
    folder = tmp_path_factory.mktemp("limited")
    workload = {"numjobs": 2, "size": "1g", "direct": 0, "ioengine": "psync"}
    plan = plan_of(workload, trial={"runtime": "30s", "ramp": "0s"})
    (folder / "job.fio").write_text(job_file(plan, [4 * MIB, 4 * MIB]))
    return subprocess.run(
        ["fio", "--output-format=json+", "job.fio"], cwd=folder, capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize(
    ("seconds", "codes"),
    [
        ((5, 5), ["short-run"]),
        ((20, 20), ["short-run"]),
        ((10, 30), ["mix-differs"]),
        ((10, 20), ["mix-differs"]),
        ((29, 30), []),
    ],
)
def test_a_trial_says_so_whenever_the_limit_cut_a_job_short(ended_at_its_limit, seconds, codes):
    document = json.loads(ended_at_its_limit)
    for job, lasted in zip(document["jobs"], seconds, strict=True):
        job["job_runtime"] = job["write"]["runtime"] = 1000 * lasted
    outcome = read_outcome(json.dumps(document), 0, "", 2, 30)
    assert (outcome.failure, [finding.code for finding in outcome.findings]) == (None, codes)
