"""Whole studies with real fio, on a FUSE mount by Mountpoint's own library, of a real S3 server.

The calls that make and check a bucket go to the double. All keys and uploads are in MinIO.
"""

import json
import os
import re
import socket
import subprocess
import threading
import time
import urllib.request
from collections import Counter

import boto3
import pytest

from flipbench.core.pricing.bill import metered_in
from flipbench.core.pricing.rates import Rates
from flipbench_runner import fio, mounts
from flipbench_runner.mounts import mount_table, points
from flipbench_runner.task import run_task
from tests.cloud_template import ROOT
from tests.workflow.engines.cloud.direct_agent import DirectAgent, fetch_task

TOOLS = ROOT / ".tools/mountpoint/bin"
STUDY = {"name": "s3", "target": {"kind": "s3-mountpoint", "bucket": "theirs", "prefix": "bench"}, "arms": ["a"]}
STUDY |= {"trial": {"runtime": "1s", "ramp": "0s"}, "stop": {"rounds": 1}, "diagnose": {"rounds": 0}}
WRITES = {"rw": "write", "bs": "1m", "size": "32m", "files": "fresh"}
pytestmark = pytest.mark.timeout(600)


class MountingAgent(DirectAgent):
    """Runs the runner as it is. Each client has a mount point of its own."""

    def start(self, invocation):
        node, task = invocation.node, fetch_task(self.cloud, invocation)
        (work := self.folder / "nodes" / node / task["study"]).mkdir(parents=True, exist_ok=True)
        points._PARENT = work.parent
        run_task(task, node, work, threading.Event(), {})
        self.hand_in(invocation, {path.name: path.read_bytes() for path in (work / task["name"]).iterdir()})

    def close(self):
        for work in self.folder.glob("nodes/*/2*"):
            points._PARENT = work.parent
            mounts.disconnect_all(mounts.Workspace(work.name, work, {}))


class Minio:
    service, passes_on = "s3", True

    def __init__(self, url):
        self.url, self.client = (
            url,
            boto3.client("s3", endpoint_url=url, aws_access_key_id="testing", aws_secret_access_key="testing-secret"),
        )

    def __getattr__(self, operation):
        if operation not in ("ListObjectVersions", "DeleteObjects", "AbortMultipartUpload"):
            raise AttributeError(operation)
        return lambda request: (
            self.call(operation, **request)
            if request["Bucket"] == "theirs"
            else self.aws.behind(self, operation, request)
        )

    def ListMultipartUploads(self, request):
        # MinIO takes a prefix here for a whole key.
        found = self.call("ListMultipartUploads", Bucket=request["Bucket"]).get("Uploads", [])
        return {"Uploads": [each for each in found if each["Key"].startswith(request["Prefix"])]}

    def call(self, operation, **request):
        return self.aws._send(self.client, operation, request)

    def keys(self):
        return [each["Key"] for each in self.call("ListObjectsV2", Bucket="theirs")["Contents"]]

    def requests(self):
        """Counts the requests so far, by name."""
        text = urllib.request.urlopen(f"{self.url}/minio/metrics/v3/api/requests").read().decode()
        counts = re.findall(r'minio_api_requests_total\{name="(\w+)".*\} (\S+)', text)
        return Counter({name: float(count) for name, count in counts})


@pytest.fixture
def agent(monkeypatch):
    monkeypatch.setattr(points, "_PARENT", points._PARENT)
    return MountingAgent


@pytest.fixture
def minio(cloud, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    login = {"MINIO_ROOT_USER": "testing", "MINIO_ROOT_PASSWORD": "testing-secret"}
    quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_PROMETHEUS_AUTH_TYPE": "public"}
    (tmp_path / "minio/theirs").mkdir(parents=True)
    command = [TOOLS / "minio", "server", "--quiet", f"--address=127.0.0.1:{port}", tmp_path / "minio"]
    server = subprocess.Popen(command, env=os.environ | login | quiet, stdout=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{port}"
    # Only mount-s3 is sent there: the service's own clients stay with their doubles.
    (tmp_path / "bin").mkdir()
    keys = f"RUST_BACKTRACE=0 AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing-secret AWS_ENDPOINT_URL={url}"
    (tmp_path / "bin/mount-s3").write_text(f'#!/bin/sh\n{keys} exec {TOOLS}/mount-s3 "$@"\n')
    (tmp_path / "bin/mount-s3").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    try:
        while subprocess.run(["bash", "-c", f": </dev/tcp/127.0.0.1/{port}"], capture_output=True).returncode:
            time.sleep(0.1)
        double = cloud.aws.add(Minio(url))
        cloud.buckets.add_existing("theirs")
        double.call("PutObject", Bucket="theirs", Key="bench/notes", Body=b"theirs")
        yield double
        assert (double.keys(), cloud.leftovers()) == (["bench/notes"], {})
        assert double.ListMultipartUploads({"Bucket": "theirs", "Prefix": ""}) == {"Uploads": []}
        assert [entry for entry in mount_table.mounted() if tmp_path in entry.point.parents] == []
    finally:
        server.kill()
        server.wait()


def around_trials(monkeypatch, around):
    """Calls `around(run, folder)` in place of each trial's fio."""
    real = fio.Fio.run

    def run(self, name, job, seed, folder, *more, **keys):
        def fio_run():
            return real(self, name, job, seed, folder, *more, **keys)

        return around(fio_run, folder) if name.startswith("trial") else fio_run()

    monkeypatch.setattr(fio.Fio, "run", run)


def failures(result):
    assert result.status == "completed", result.cause
    return [(m.workload, m.findings) for m in result.measurements if m.failed_trials or not m.trials]


def test_reads_and_writes_run_through_soak_ramp_and_rounds_with_every_setting_proved(cloud, minio):
    tuned = {"max_threads": 4, "throughput_gbps": 5, "read_part_size": "6m", "write_part_size": "5m"}
    tuned |= {"cache": "64m", "metadata_ttl": "30s"}
    arms = ["usual", {"name": "tuned", "settings": {f"mountpoint.{name}": value for name, value in tuned.items()}}]
    workloads = [
        {"rw": "read", "bs": "1m", "size": "16m", "numjobs": 2},
        {"rw": "randread", "bs": "64k", "size": "16m", "iodepth": 4},
        {"name": "buffered", "rw": "read", "bs": "128k", "size": "12m", "nrfiles": 12, "direct": 0},
        WRITES | {"numjobs": 2},
    ]
    trial = {"runtime": "500ms", "ramp": "500ms", "soak": "2s"}
    result = cloud.run(STUDY | {"arms": arms, "workloads": workloads, "trial": trial, "stop": {"rounds": 2}})

    assert (failures(result), [m.trials for m in result.measurements]) == ([], [2] * 8)
    blocks = list(cloud.bundle(result.id).blocks())
    assert [trial.name for block in blocks for trial in block.trials if not trial.flows] == []
    proofs = {(proof.setting, proof.proved) for block in blocks for proof in block.proofs}
    assert proofs == {(f"mountpoint.{name}", True) for name in tuned}
    assert re.fullmatch(r"[\d.]+", result.arms[0].environment["Mountpoint version"])


def test_two_clients_read_shuffled_shards_that_both_wrote(cloud, minio):
    shards = {"files": "common", "bs": "1m", "numjobs": 2, "size": "32m", "nrfiles": 4, "file_service_type": "random:8"}
    result = cloud.run(STUDY | {"clients": {"count": 2}, "workloads": [shards], "trial": {"runtime": "none"}})
    (trial,) = (trial for block in cloud.bundle(result.id).blocks() for trial in block.trials)
    # Here the clients run one after the other, which is all that is wrong with the trial.
    assert (trial.flows["read"].bytes, "Clients started" in result.cause) == (64 * 2**20, True)


def test_a_capacity_of_reads_adds_jobs_on_the_same_objects(cloud, minio):
    reads = {"rw": "randread", "bs": "64k", "size": "64m", "capacity": "peak"}
    assert failures(cloud.run(STUDY | {"workloads": [reads]})) == []


@pytest.mark.parametrize(("size", "runtime"), [("4m", "none"), ("1g", "1s")])
def test_a_writes_time_includes_its_upload(cloud, minio, monkeypatch, size, runtime):
    """One part is held back until the file is synced, and the server is stopped meanwhile."""
    (pid,) = subprocess.check_output(["pgrep", "-P", str(os.getpid()), "minio"]).split()

    def stall_the_upload(run, folder):
        def stall():
            while not minio.ListMultipartUploads({"Bucket": "theirs", "Prefix": ""})["Uploads"]:
                time.sleep(0.01)
            subprocess.run(["sh", "-c", f"kill -STOP {int(pid)}; sleep 4; kill -CONT {int(pid)}"], check=True)

        (stalling := threading.Thread(target=stall)).start()
        report = run()
        stalling.join()
        return report

    around_trials(monkeypatch, stall_the_upload)
    trial = STUDY["trial"] | {"runtime": runtime}
    result = cloud.run(STUDY | {"workloads": [WRITES | {"size": size, "rate": "4m"}], "trial": trial})
    assert failures(result) == []
    assert result.measurements[0].write.bytes_per_second < 4 * 2**20 / 4


@pytest.mark.parametrize(
    ("engine", "trial"),
    [
        *((engine, {"runtime": "none"}) for engine in ("sync", "psync", "pvsync", "pvsync2")),
        # A paced job whose time runs out as it rests closes its file, and fio drops that error.
        ("psync", {"runtime": "1200ms", "ramp": "0s"}),
        ("psync", {"runtime": "1s", "ramp": "1200ms"}),
    ],
    ids=str,
)
def test_an_upload_that_fails_as_it_is_completed_fails_the_trial(cloud, minio, monkeypatch, engine, trial):
    def abort_the_upload(run, folder):
        def abort():
            while not (uploads := minio.ListMultipartUploads({"Bucket": "theirs", "Prefix": ""})["Uploads"]):
                time.sleep(0.01)
            minio.call("AbortMultipartUpload", Bucket="theirs", Key=uploads[0]["Key"], UploadId=uploads[0]["UploadId"])

        (aborting := threading.Thread(target=abort)).start()
        report = run()
        aborting.join()
        return report

    around_trials(monkeypatch, abort_the_upload)
    workloads = [WRITES | {"size": "4m", "rate": "2m", "ioengine": engine}]
    # What Mountpoint remembers of a file must not hide its loss.
    settings = {"mountpoint.metadata_ttl": "indefinite"}
    result = cloud.run(STUDY | {"workloads": workloads, "trial": trial, "settings": settings})
    assert [m.trials for m in result.measurements if m.trials] == []
    assert re.search("end_fsync failed|an upload failed", result.model_dump_json())


def test_a_shard_that_was_never_uploaded_fails_the_trial(cloud, minio, monkeypatch):
    def lose_a_shard(run, folder):
        (folder / next(name for name in os.listdir(folder) if name.endswith(".0.1"))).unlink()
        return run()

    around_trials(monkeypatch, lose_a_shard)
    result = cloud.run(STUDY | {"workloads": [{"bs": "1m", "size": "12m", "nrfiles": 3}]})
    assert (result.status, [m.trials for m in result.measurements if m.trials]) == ("failed", [])


def test_each_trial_starts_with_an_empty_cache_and_direct_reads_are_served_from_it(cloud, minio, monkeypatch):
    gets = []

    def count(run, folder):
        before, report = minio.requests(), run()
        gets.append((minio.requests() - before)["GetObject"])
        return report

    around_trials(monkeypatch, count)
    reads = {"rw": "read", "bs": ["1m", "512k"], "size": "16m"}
    result = cloud.run(STUDY | {"settings": {"mountpoint.cache": "64m"}, "workloads": [reads]})
    assert min(m.read.bytes_per_second for m in result.measurements) > 3 * 16 * 2**20
    assert len(gets) >= 2 and all(1 <= each <= 6 for each in gets), gets


@pytest.mark.parametrize(
    "workload",
    [
        {"rw": "read", "bs": "4k", "size": "64m"},
        {"rw": "read", "bs": "1m", "size": "128m", "nrfiles": 8, "file_service_type": "sequential"},
        {"rw": "randread", "bs": "4k", "size": "512m", "io_size": "2m"},
        {"rw": "randread", "bs": "1m", "size": "512m"},
        {"rw": "randread", "bs": "4m", "size": "512m"},
        WRITES | {"size": "100m", "numjobs": 2},
    ],
    ids=json.dumps,
)
def test_the_requests_that_are_metered_are_near_those_that_the_server_counts(cloud, minio, monkeypatch, workload):
    counted = []

    def count(run, folder):
        before, report = minio.requests(), run()
        counted.append(minio.requests() - before)
        return report

    around_trials(monkeypatch, count)
    result = cloud.run(STUDY | {"workloads": [workload], "trial": {"runtime": "none"}})
    evidence = cloud.bundle(result.id).evidence()
    metered = metered_in(Rates(evidence.plan, evidence.inventory), evidence.blocks[-1])["S3 requests"]
    prices = {name: 0.4e-6 if name.startswith(("Get", "Head")) else 5e-6 for name in counted[-1]}
    true_usd = sum(count * prices[name] for name, count in counted[-1].items())
    # A job's only file is looked up unmetered. Each of several is metered for a second look-up, which may be cached.
    look_up_usd = 5.4e-6
    # After a random MiB, the next seek may or may not cancel the read-ahead before it is sent.
    most_usd = (2 if (workload["rw"], workload["bs"]) == ("randread", "1m") else 1.25) * true_usd
    assert 0.75 * true_usd - 3 * look_up_usd <= metered <= most_usd + workload.get("nrfiles", 0) * look_up_usd
