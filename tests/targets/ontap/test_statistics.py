"""A volume's own counters: read from real replies, and through whole studies whose server's share is planted."""

import json
import time

import pytest

from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.statistics import sample_of
from tests.doubles.ontap import OntapDouble
from tests.doubles.ontap_rules import Error
from tests.doubles.ontap_statistics import totals
from tests.ontap_bench import BY_ADDRESS, NFS, study_of
from tests.targets.ontap.test_schemas import check_exchange
from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent

pytest_plugins = ["tests.ontap_bench"]
pytestmark = pytest.mark.filterwarnings("ignore::marshmallow.warnings.ChangedInMarshmallow4Warning")


def test_real_replies_give_their_totals(shared):
    def polled(number):
        records = json.loads((shared / "ontap" / f"volume-statistics-{number}.json").read_text())["records"]
        return sample_of(OntapRecord(records[0]), 0)

    first, second = polled(1), polled(2)
    assert second.counted_at - first.counted_at == 141
    assert second.read.operations - first.read.operations == 422_799
    assert second.read.bytes - first.read.bytes == 27_705_027_822
    assert second.read.latency_us - first.read.latency_us == 183_800_139


@pytest.mark.parametrize(
    "statistics",
    [None, {}, totals() | {"status": "partial_no_data"}, {"status": "ok"}, totals() | {"status": "ok", "iops_raw": {}}],
)
def test_totals_that_are_missing_or_not_vouched_for_are_absent_and_not_zero(statistics):
    record = {"statistics": statistics and {"timestamp": "2026-01-01T00:00:00Z"} | statistics}
    assert sample_of(OntapRecord(record), 0) is None


def test_a_local_study_splits_each_workloads_latency_and_sees_a_neighbour(storage, home, study_file, flipbench):
    """Reads take 5 ms and writes 8, of which the volume has 1 and 6. Someone else writes beside the reads."""
    folder = storage.folder("volume", service_ms=5, write_ms=8)

    def statistics(volume):
        counts = storage.counts(folder)
        reads, writes, strangers = counts["read"], counts["write"], counts["read"] * 64
        return totals(
            read=(reads, reads * 1000, reads * 65536),
            write=(writes + strangers, (writes + strangers) * 6000, writes * 65536 + strangers * 4096),
        )

    with OntapDouble() as ontap:
        ontap.folders["vol1"], ontap.statistics = folder, statistics
        (home / "secrets").mkdir(parents=True)
        (home / "secrets/ontap.json").touch(0o600)
        (home / "secrets/ontap.json").write_text(ontap.secret())
        study = study_file(
            target=BY_ADDRESS | {"path": str(folder)},
            arms=["only"],
            workloads=[{"rw": ["randread", "randwrite"], "bs": "64k", "size": "1m", "direct": 1}],
            trial={"runtime": "4s", "ramp": "0s"},
            stop={"rounds": 1},
        )
        reading, writing = json.loads(flipbench("run", study, "--json", env=storage.env).stdout)["measurements"]
        check_exchange(next(each for each in ontap.exchanges if "statistics" in each.path), "/storage/volumes")

    for measurement, side, in_server_us in ((reading, "read", 1000), (writing, "write", 6000)):
        figures = {figure["name"]: figure["value"] for figure in measurement["server"]}
        assert figures["latency_in_server_us"] == in_server_us
        assert figures["latency_elsewhere_us"] == pytest.approx(
            measurement[side]["latency_mean_us"] - in_server_us, rel=0.01
        )
    assert "volume_read_latency_us" not in figures
    crowded = [any(f["code"] == "other-traffic" for f in each["findings"]) for each in (reading, writing)]
    assert crowded == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("refuses", [False, True])
def test_on_aws_the_first_two_rounds_are_read_and_a_refusal_ends_only_the_readings(aws, tmp_path, refuses):
    began = time.time()
    with Cloud(aws, tmp_path, SimulatedAgent, Clock(lambda: began)).running() as cloud:

        def statistics(volume):
            if refuses:
                raise Error(403, 6, "not authorized for that command")
            reads = 1000 * (cloud.clock.now() - began)
            return totals(read=(reads, reads * 300, reads * 4096))

        cloud.ontap.statistics = statistics
        study = study_of(NFS, {}, workloads=[{"rw": "randread"}], trial={"runtime": "20s"}, stop={"rounds": 3})
        result = cloud.run(json.loads(study.as_json()))

        figures = {figure.name: figure.value for figure in result.measurements[0].server}
        sampled = {block.round for block in cloud.bundle(result.id).evidence().blocks if block.counters}
        assert result.status == "completed"
        if refuses:
            assert (figures, sum("statistics" in each.path for each in cloud.ontap.exchanges)) == ({}, 1)
        else:
            assert sampled == {1, 2}
            assert (figures["volume_read_iops"], figures["latency_elsewhere_us"]) == pytest.approx(
                (1000, 700), rel=0.01
            )
