"""Damaged hand-ins, through the workflow on AWS."""

import io
import re
import time
import zipfile

import pytest

from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas

pytestmark = pytest.mark.slow


def changed(name, change):
    """Returns a function that rewrites one file of an archive, or leaves it out if `change` gives None."""

    def damage(archive):
        with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(result := io.BytesIO(), "w") as new:
            for file in old.namelist():
                content = change(old.read(file).decode()) if file == name else old.read(file)
                if content is not None:
                    new.writestr(file, content)
        return result.getvalue()

    return damage


# Each with what the abandoned block must say.
DAMAGE = [
    (lambda archive: archive[:-40], "damaged archive"),
    (lambda archive: archive.replace(b"usr_cpu", b"usr_cpv"), "Bad CRC"),
    (changed("trial-000.json", lambda text: None), "'trial-000.json' is missing"),
    (changed("trial-000.json", lambda text: text[:100]), "damaged trial-000"),
    (changed("trial-000.json", lambda text: text.replace("io_bytes", "other")), "'io_bytes' is missing"),
    (changed("trial-000.json", lambda text: re.sub(r'"mean": \d+', '"mean": NaN', text)), "Out of range float"),
    (changed("trial-000.run.json", lambda text: re.sub(r'"ended_at": [\d.]+', '"ended_at": NaN', text)), "trial-000"),
    (changed("trial-000.run.json", lambda text: text.replace("exit_code", "other")), "exit_code"),
    (changed("report.json", lambda text: "[]"), "damaged report.json"),
]


@pytest.fixture
def cloud(aws, tmp_path):
    began = time.time()
    with Cloud(aws, tmp_path, SimulatedAgent, Clock(lambda: began)).running() as running:
        yield running


def damage_output(cloud, by_task):
    """Damages the first client's archive of each task that `by_task` names, as it is handed in."""
    finish, s3, waiting = cloud.agent.finish, cloud.aws.client("s3"), dict(by_task)

    def finish_and_damage():
        finish()
        for item in s3.list_objects_v2(Bucket=cloud.bucket, Prefix="incoming/").get("Contents", []):
            if damage := waiting.pop(item["Key"].split("/")[2].partition(".")[0], None):
                archive = s3.get_object(Bucket=cloud.bucket, Key=item["Key"])["Body"].read()
                s3.put_object(Bucket=cloud.bucket, Key=item["Key"], Body=damage(archive))

    cloud.agent.finish = finish_and_damage


def test_each_kind_of_damage_costs_one_retry_of_its_block(cloud):
    by_task = {f"{2 + 2 * number:05}": damage for number, (damage, _) in enumerate(DAMAGE)}
    damage_output(cloud, by_task | {"remove-0-1": lambda archive: archive[:-40]})
    result = cloud.run(on_a_nas(arms=["only"], clients={"count": 2}, stop={"rounds": len(DAMAGE)}))

    (measurement,) = result.measurements
    assert (result.status, measurement.trials) == ("completed", len(DAMAGE))
    assert measurement.read.iops == pytest.approx(2000)
    causes = [block.abandoned for block in cloud.bundle(result.id).evidence().blocks if block.abandoned]
    for cause, (_, words) in zip(causes, DAMAGE, strict=True):
        assert words in cause
    assert cloud.leftovers() == {}


def test_a_block_that_is_damaged_twice_ends_the_study_with_the_cause_and_the_earlier_trials(cloud):
    damage_output(cloud, dict.fromkeys(["00003", "00004"], lambda archive: archive[:-40]))
    result = cloud.run(on_a_nas(arms=["only"], stop={"rounds": 2}))

    assert (result.status, result.measurements[0].trials) == ("failed", 1)
    assert re.search(r"failed twice\. Client i-\w+ handed in a damaged archive", result.cause)
