"""The test storage does what it is told, as real fio sees it. Other tests take their truth from it."""

import json
import os
import subprocess
import time

import pytest


@pytest.fixture
def fio(storage):
    def run(folder, *options, runtime="300ms"):
        timed = ["--time_based", f"--runtime={runtime}"] if runtime else []
        command = ["fio", "--output-format=json", "--clocksource=clock_gettime", "--name=job", "--size=1m"]
        command += ["--rw=randwrite", "--direct=1", "--group_reporting", *timed, *options]
        done = subprocess.run(command, cwd=folder, env=os.environ | storage.env, capture_output=True, check=True)
        return json.loads(done.stdout)["jobs"][0]

    return run


def median_ms(side):
    return side["clat_ns"]["percentile"]["50.000000"] / 1e6


@pytest.mark.parametrize("engine", ["psync", "sync", "pvsync2", "libaio"])
def test_an_io_takes_its_service_time_and_its_time_for_size(storage, fio, engine):
    folder = storage.folder("a", service_ms=2, write_ms=4, ms_per_mib=16)

    job = fio(folder, f"--ioengine={engine}", "--rw=randrw", "--bs=64k")

    assert (median_ms(job["read"]), median_ms(job["write"])) == pytest.approx((3, 5), rel=0.03)


@pytest.mark.parametrize("load", ["--ioengine=libaio --iodepth=8", "--numjobs=8", "--numjobs=8 --thread"])
def test_servers_are_shared_so_that_a_queue_forms(storage, fio, load):
    job = fio(storage.folder("a", service_ms=5, servers=2), *load.split())

    assert median_ms(job["write"]) == pytest.approx(20, rel=0.05)


def test_a_sync_takes_its_own_time(storage, fio):
    job = fio(storage.folder("a", service_ms=1, sync_ms=10), "--fdatasync=1")

    assert job["sync"]["lat_ns"]["percentile"]["50.000000"] == pytest.approx(10e6, rel=0.03)


def test_burst_credits_run_out_and_refill_at_rest(storage, fio):
    resting = storage.folder("resting", service_ms=8, burst_ios=100, refill_per_second=1000)
    spent = storage.folder("spent", service_ms=8, burst_ios=100)

    medians = [median_ms(fio(folder)["write"]) for folder in (resting, spent, resting, spent)]

    assert medians == pytest.approx([2, 2, 2, 8], rel=0.03)


def test_it_slows_under_load_and_recovers_at_rest(storage, fio):
    folder = storage.folder("a", service_ms=2, slow_after_seconds=0.1, slow_factor=5)

    for _ in range(2):
        percentiles = fio(folder)["write"]["clat_ns"]["percentile"]
        assert (percentiles["10.000000"], percentiles["90.000000"]) == pytest.approx((2e6, 10e6), rel=0.03)
        time.sleep(0.2)


def test_carry_over_slows_only_the_next_run(storage, fio):
    heavy, light = storage.folder("heavy", carry_over=3), storage.folder("light")

    medians = [median_ms(fio(folder, runtime="100ms")["write"]) for folder in (heavy, light, light)]

    assert medians == pytest.approx([2, 6, 2], rel=0.03)


def test_metadata_operations_take_their_times_and_are_counted(storage, fio):
    storage.folder("other")
    folder = storage.folder("a", create_ms=6, stat_ms=2, delete_ms=4)
    files = ["--nrfiles=10", "--filesize=4k", "--size=40k", "--openfiles=1", "--rw=read", "--direct=0"]

    jobs = [fio(folder, *files, f"--ioengine=file{name}", runtime=None) for name in ("create", "stat", "delete")]

    assert [median_ms(job["read"]) for job in jobs] == pytest.approx([6, 2, 4], rel=0.1)
    assert storage.counts(folder)["create"] >= 10
