import json
import re
from pathlib import Path
from typing import get_args

import pytest

from flipbench.core.diagnosis.limits import LIMITS
from flipbench.core.formats.findings import CODES, FindingCode
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.measure.totals import CellTotals
from flipbench.core.plugins.target_registry import TARGETS
from tests.core.diagnosis.cases import FSX, Ran, codes, diagnosed, fsx_facts, only
from tests.planned import planned
from tests.targets.samples import model_of


@pytest.mark.parametrize(
    ("workload", "cached"),
    [
        ({"rw": "randread", "direct": 0}, True),
        ({"rw": "randwrite", "direct": 0}, True),
        ({"rw": "randread", "direct": 0, "size": "5g", "numjobs": 2, "files": "shared"}, True),
        ({"rw": "randread", "direct": 0, "size": "5g", "numjobs": 2}, False),
        ({"rw": "randwrite", "direct": 0, "fsync": 1}, False),
        ({"rw": "randread"}, False),
    ],
)
def test_buffered_io_that_fits_the_clients_memory_is_noted(workload, cached):
    assert ("fits-in-cache" in codes(only(9000, workload))) == cached


def test_tmpfs_is_said_to_be_memory_once_for_the_study_and_on_every_number():
    result = diagnosed(lambda *_: 9000, connection={"filesystem": "tmpfs"})
    for holder in (result, *result.comparisons, *result.measurements):
        assert [finding.message for finding in holder.findings] == [
            "The target is on tmpfs, so this measures memory, not storage."
        ]


@pytest.mark.parametrize(
    ("rw", "size", "hit_percent", "deployment_type", "cached"),
    [
        ("randread", "64g", 20, "SINGLE_AZ_1", False),
        ("randread", "64g", 95, "SINGLE_AZ_1", True),
        ("read", "64g", 95, "SINGLE_AZ_1", False),
        ("randread", "64g", 80, "MULTI_AZ_1", True),
        ("randread", "4g", 5, "SINGLE_AZ_1", False),
    ],
)
def test_the_servers_cache_is_judged_by_its_size_and_its_hits(rw, size, hit_percent, deployment_type, cached):
    ran, facts = Ran(2000, server={"cache_hit_percent": hit_percent}), fsx_facts(deployment_type=deployment_type)
    # With these blocks, a sequential trial reads more than the cache holds.
    workload = {"rw": rw, "size": size, "bs": "1m"}
    assert ("fits-in-cache" in codes(only(ran, workload, target=FSX, facts=facts))) == cached


@pytest.mark.parametrize(
    ("workload", "shares", "shallow"),
    [
        ({"ioengine": "psync"}, {"1": 1}, True),
        ({"direct": 0}, {"32": 1}, True),
        ({}, {"4": 0.8, "32": 0.2}, True),
        ({}, {"16": 0.01, "32": 0.99}, False),
        ({"iodepth": 48}, {"32": 1}, False),
        ({"iodepth": 256}, {">=64": 1}, False),
        ({"rate_iops": 9000}, {"1": 1}, False),
    ],
)
def test_a_depth_that_was_asked_for_and_not_reached_is_noted(workload, shares, shallow):
    found = only(Ran(9000, more={"depth_shares": shares}), {"iodepth": 32} | workload)
    assert ("depth-not-reached" in codes(found)) == shallow


@pytest.mark.parametrize(
    ("workload", "iops", "reached"),
    [
        ({"rate_iops": 1000, "numjobs": 2}, 1990, True),
        ({"rate_iops": 1000, "numjobs": 2}, 1500, False),
        ({"rate": "4m"}, 1024, True),
        ({"rw": "randrw", "rwmixread": 70, "total_rate_iops": 10_000, "numjobs": 4}, 9950, True),
        ({"rw": "randrw", "rwmixread": 70, "total_rate_iops": 10_000, "numjobs": 4}, 3000, False),
        ({"rw": "randrw", "rwmixread": 90, "rate_iops": 900}, 1000, True),
        ({"rate_iops": 2, "rate_process": "poisson"}, 1.8, True),
    ],
)
def test_an_offered_rate_is_either_the_limit_or_not_reached(workload, iops, reached):
    found = only(iops, workload)
    assert (found.limit.name == "offered-rate", codes(found)) == (reached, set() if reached else {"rate-not-reached"})


def test_arms_at_the_rate_that_the_study_offered_are_capped_unless_latency_is_judged():
    def found(**workload):
        return codes(diagnosed(lambda *_: 1000, workloads=[{"rate_iops": 1000} | workload]).comparisons[0])

    assert (found(), found(metric="latency")) == ({"capped"}, set())


@pytest.mark.parametrize(
    ("reads", "said"), [(165, None), (90, "50% of the rate that was offered for reads: 60.0 IOPS")]
)
def test_the_chance_in_a_paced_jobs_rate_is_judged_on_its_own_ios(reads, said):
    jobs = [{"name": "wal", "rw": "write"}, {"name": "query", "rw": "randread", "rate_iops": 120}]
    cell = planned(workloads=[{"name": "db", "bs": "4k", "jobs": jobs}]).workloads[0].cells[0]
    counts = {"read": reads, "write": 15_000}
    flows = {side: Flow(ios=ios, bytes=4096 * ios, seconds=1.5) for side, ios in counts.items()}
    trial = TrialSummary(name="t", workload="db", arm="a", started_at=0, ended_at=1.5, flows=flows)

    finding = CellTotals.of([trial]).own_shortfall(cell, 1)

    assert said in finding.message if said else finding is None


def test_real_fio_is_diagnosed_from_its_own_output(flipbench, study_file):
    workloads = [
        {"name": "paced", "rate_iops": 50},
        {"name": "unreachable", "rate_iops": 50_000_000},
        {"name": "shallow", "ioengine": "psync", "iodepth": 8, "direct": 0},
    ]
    study = study_file(workloads=workloads, arms=["a"], fio={"size": "1m"}, trial={"runtime": "200ms", "ramp": 0})
    paced, unreachable, shallow = json.loads(flipbench("run", study, "--json").stdout)["measurements"]
    assert paced["limit"]["name"] == "offered-rate"
    assert "rate-not-reached" in {finding["code"] for finding in unreachable["findings"]}
    assert {"depth-not-reached", "fits-in-cache"} <= {finding["code"] for finding in shallow["findings"]}


def test_the_manual_lists_every_limit():
    page = (Path(__file__).parents[3] / "docs/findings.md").read_text()
    names = re.findall(r"^\| (`.*?) \|", page.partition("\n## Limits")[2].partition("\n## ")[0], re.M)
    of_targets = {name for kind in TARGETS if (model := model_of(kind)) for name in model.remedies}
    assert sorted(re.findall("`(.*?)`", "".join(names))) == sorted({*LIMITS, *of_targets})


def test_every_finding_code_has_a_severity_and_a_remedy():
    assert sorted(get_args(FindingCode)) == sorted(CODES)


@pytest.mark.parametrize(
    ("keys", "iops", "cached"),
    [
        ({}, 100, False),
        ({"size": "5g"}, 100, True),
        ({"nrfiles": 100}, 100, False),
        ({"nrfiles": 100, "file_service_type": "sequential"}, 100, False),
        ({"nrfiles": 100, "file_service_type": "sequential", "size": "5g"}, 100, True),
        ({"size": "10g"}, 225, False),
        ({"rw": "randread"}, 100, False),
        ({"nrfiles": 100, "file_service_type": "random:1024"}, 100, False),
        ({"runtime": "none"}, 100, False),
    ],
)
def test_timed_reads_in_order_that_never_get_past_the_servers_cache_are_found(keys, iops, cached):
    # The cache has 4 GiB, and a trial lasts 20 s with its ramp.
    found = only(iops, {"rw": "read", "bs": "1m", "size": "100g"} | keys, target={"kind": "fsx-lustre"})
    assert ("fits-in-cache" in codes(found)) == cached
