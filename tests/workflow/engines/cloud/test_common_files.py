"""Several clients read one data set, with the real runner and fio."""

import pytest

from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.studies import on_a_nas

pytestmark = pytest.mark.slow
READS = {"files": "common", "numjobs": 3, "nrfiles": 2, "working_set": "6m", "runtime": "none"}
STUDY = on_a_nas(arms=[{"clients": {"count": [1, 2]}}], workloads=[READS], trial={})


def test_the_clients_share_the_writing_and_each_reads_all_of_it(cloud):
    seen = set()

    def look(seconds):
        for folder in cloud.agent.data_files():
            seen.update((path.parent.name, path.name.partition(".")[2]) for path in folder.glob("*/set0*"))

    cloud.on_wait = look
    result = cloud.run(STUDY)

    assert (result.status, cloud.leftovers()) == ("completed", {})
    assert seen == {(f"client-{job % 2}", f"{job}.{file}") for job in range(3) for file in range(2)}
    trials = [trial for block in cloud.bundle(result.id).blocks() for trial in block.trials]
    read = {trial.arm: sum(flow.bytes for flow in trial.flows.values()) for trial in trials}
    assert sorted(read.values()) == [6 * 2**20, 12 * 2**20]


@pytest.mark.parametrize("agent", [DirectAgent])
def test_a_path_that_the_clients_do_not_share_fails_with_the_reason(cloud):
    cloud.agent.on_connect = lambda node, mount: mount.update(server=node)
    result = cloud.run(STUDY)
    assert (result.status, "cannot see the common files" in result.cause) == ("failed", True), result.cause
