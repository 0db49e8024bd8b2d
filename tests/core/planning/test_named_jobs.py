import pytest

from flipbench.core.errors import BadInput
from flipbench.results.outlook import build_outlook
from flipbench.results.report.outlook import print_outlook
from tests.planned import planned

WRITER = {"rw": "write", "fdatasync": 1}


def test_the_plan_lists_the_named_jobs(capsys):
    plan = planned(workloads=[{"name": "db", "jobs": [{"name": "wal"}, {}, {"name": "data"}]}])
    print_outlook(build_outlook(plan, None))
    assert "wal, data in db" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("job", "problem"),
    [
        ({"name": "other"}, r"jobs\[1\].name.*Another job is named"),
        ({"name": ""}, r"jobs\[1\].name.*not a name"),
        ({"name": ["a", "b"]}, r"jobs\[1\].name"),
        ({"expect": {"p99": "< 1ms"}}, "Give it a name"),
        ({"name": "a", "expect": "< 1ms"}, "must be keys and values"),
        ({"name": "a", "expect": {"p99": "< 1"}}, r"jobs\[1\].expect.p99.*no unit"),
        ({"name": "a", "expect": {"sync.p99": "< 1ms"}}, "Job 'a' has no sync.p99"),
        ({"name": "a", "expect": {"cpu": "< 9us"}}, "cannot be shared out"),
        ({"name": "a", "bs": ["4k", "8k"]}, r"jobs\[1\].bs.*put the list on the workload"),
    ],
)
def test_a_mistake_in_a_job_is_refused_at_its_place(job, problem):
    with pytest.raises(BadInput, match=problem):
        planned(workloads=[{"jobs": [WRITER | {"name": "other"}, job]}])


def test_a_named_job_keeps_its_own_options_under_the_workloads():
    jobs = [WRITER | {"name": "wal", "numjobs": 1}, {"name": "data"}]
    plan = planned(workloads=[{"rw": "randread", "numjobs": [2, 8], "jobs": jobs}])
    run = [[(job["rw"], job["numjobs"]) for job in workload.cells[0].jobs] for workload in plan.workloads]
    assert run == [[("write", 1), ("randread", 2)], [("write", 1), ("randread", 8)]]


def test_a_list_that_every_job_overrides_is_refused():
    with pytest.raises(BadInput, match=r"workloads\[0\].bs.*the list changes nothing"):
        planned(workloads=[{"bs": ["4k", "8k"], "jobs": [{"name": "wal", "bs": "16k"}]}])


def test_a_named_jobs_total_is_shared_only_among_its_own_jobs():
    jobs = [{"name": "queries", "numjobs": 2, "total_rate_iops": 1200, "working_set": "12g"}, {"numjobs": 8}]
    plan = planned(workloads=[{"jobs": jobs}], target={"kind": "efs"}, clients={"count": 3})
    queries = plan.workloads[0].cells[0].jobs[0]
    assert (queries["rate_iops"], queries["size"]) == (200, "2g")


def test_a_job_without_a_name_is_told_what_it_loses():
    plan = planned(workloads=[{"rw": "randread", "jobs": [{"rw": "write"}, {"total_rate_iops": 100}]}])
    assert "workloads[0].rw wins over the rw of its jobs" in " ".join(plan.notices)
    assert "total_rate_iops is divided among all the jobs" in " ".join(plan.notices)


@pytest.mark.parametrize(("rate_iops", "warned"), [(20, True), (40, False)])
def test_the_plan_warns_of_a_percentile_that_a_rate_leaves_too_few_ios_for(rate_iops, warned):
    wal = WRITER | {"name": "wal", "rate_iops": rate_iops, "expect": {"sync.p99": "< 5ms"}}
    outlook = build_outlook(planned(workloads=[{"name": "db", "metric": "p99.99", "jobs": [wal, {}]}]), None)
    messages = [finding.message for finding in outlook.findings if finding.code == "too-few-ios"]
    assert messages == (["db: Job 'wal' has about 300 I/Os at most, and sync.p99 needs 500."] if warned else [])


def test_a_capacity_cannot_be_expected_of_a_job():
    with pytest.raises(BadInput, match=r"jobs\[0\].expect.capacity.*the whole workload's"):
        planned(workloads=[{"capacity": "peak", "jobs": [{"name": "a", "expect": {"capacity": "> 5"}}]}])
