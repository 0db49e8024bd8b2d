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
    ],
)
def test_a_mistake_in_a_job_is_refused_at_its_place(job, problem):
    with pytest.raises(BadInput, match=problem):
        planned(workloads=[{"jobs": [WRITER | {"name": "other"}, job]}])
