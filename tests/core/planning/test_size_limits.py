import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning import blocks
from tests.planned import planned

NAS = {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}


def test_too_many_entries_are_refused_before_any_is_planned(monkeypatch):
    monkeypatch.setattr("flipbench.core.planning.build.plan_workload", None)
    workload = {"iodepth": [*range(1, 501)], "jobs": [{"bs": f"{4 * n}k"} for n in range(1, 21)]}
    with pytest.raises(BadInput, match="make 160,000, over the limit of 10,000"):
        planned(arms=[f"arm{n}" for n in range(16)], workloads=[workload])


def test_too_many_jobs_with_files_of_their_own_are_refused_and_as_many_that_share_files_are_not():
    with pytest.raises(BadInput, match="102,400 jobs in all"):
        planned(workloads=[{"numjobs": 1024, "size": [f"{n}m" for n in range(1, 101)]}])
    assert planned(workloads=[{"numjobs": 1024, "iodepth": [*range(1, 101)]}])


def test_a_trial_whose_output_one_step_could_not_read_is_refused_with_the_most_that_it_can():
    with pytest.raises(BadInput, match="at most 196 jobs"):
        planned(target=NAS, clients={"count": 100}, workloads=[{"numjobs": 197}])
    assert planned(target=NAS, clients={"count": 100}, workloads=[{"numjobs": 196}])


def test_a_block_is_split_where_its_output_would_be_too_much():
    workloads = [{"numjobs": 60, "iodepth": [1, 2, 3, 4, 5, 6, 7]}]
    plan = planned(target=NAS, clients={"count": 100}, workloads=workloads, stop={"rounds": 2})
    parts = blocks.split(plan, blocks.Block(kind="counted", phase=0, arm=0, workloads=[*range(7)]))
    assert [len(part.workloads) for part in parts] == [3, 3, 1]
