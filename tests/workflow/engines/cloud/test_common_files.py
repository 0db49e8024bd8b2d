"""Several clients read one data set, with the real runner and fio."""

import json

import pytest

from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.studies import on_a_nas

pytestmark = pytest.mark.slow
READS = {"files": "common", "numjobs": 3, "nrfiles": 2, "working_set": "48m", "bs": "1m", "runtime": "none"}
STUDY = on_a_nas(arms=[{"clients": {"count": [1, 2]}}], workloads=[READS], trial={})


def test_the_clients_share_the_writing_and_each_reads_its_own_part_of_every_file(cloud):
    seen = set()

    def look(seconds):
        for folder in cloud.agent.data_files():
            seen.update((path.parent.name, path.name.partition(".")[2]) for path in folder.glob("*/set0*"))

    cloud.on_wait = look
    result = cloud.run(STUDY)

    assert (result.status, cloud.leftovers()) == ("completed", {})
    assert seen == {(f"client-{job % 2}", f"{job}.{file}") for job in range(3) for file in range(2)}
    bundle, parts = cloud.bundle(result.id), set()
    for block in (block for block in bundle.blocks() if block.trials):
        for client in block.clients:
            output = json.loads(bundle.content(f"blocks/{block.name}/{client}/trial-000.json"))
            for job in output["jobs"]:
                offset = int((output["global options"] | job["job options"]).get("offset", 0))
                parts.add((len(block.clients), offset / 2**20, job["read"]["io_bytes"] / 2**20))
    # Each job has two files of 8 MiB.
    assert parts == {(1, 0, 16), (2, 0, 8), (2, 4, 8)}


@pytest.mark.parametrize("agent", [DirectAgent])
def test_a_path_that_the_clients_do_not_share_fails_with_the_reason(cloud):
    cloud.agent.on_connect = lambda node, mount: mount.update(server=node)
    result = cloud.run(STUDY)
    assert (result.status, "cannot see the common files" in result.cause) == ("failed", True), result.cause
