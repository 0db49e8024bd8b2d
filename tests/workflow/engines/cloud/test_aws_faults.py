"""Every AWS call that a study makes is throttled, loses its reply, and is sent twice.

`python -m benchmarks.aws_faults` does the same in every step, and with more seeds.
"""

import pytest

from tests.aws_faults import KINDS, Bursts, EachOnce, lost_first_login, run_troubled
from tests.doubles.aws import mocked_aws
from tests.workflow.engines.cloud.direct_agent import DirectAgent
from tests.workflow.engines.cloud.harness import Cloud

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """One for all cases: each must leave it as it found it."""
    with mocked_aws() as aws, Cloud(aws, tmp_path_factory.mktemp("cloud"), DirectAgent).running() as running:
        yield running


@pytest.mark.system
@pytest.mark.parametrize("kind", KINDS)
def test_a_study_gets_over_one_fault_at_each_of_its_calls(cloud, kind):
    trouble = EachOnce(kind)
    for _ in range(8):
        record = run_troubled(cloud, trouble)
        assert record.status == "completed" or lost_first_login(record), record.cause
        if not trouble.missed:
            break
    assert trouble.missed == set()
    assert {"dynamodb", "ec2", "efs", "fsx", "lambda", "s3", "secretsmanager", "ssm"} <= {s[1] for s in trouble.struck}


@pytest.mark.parametrize("seed", range(2))
def test_bursts_of_faults_leave_nothing_behind(cloud, seed):
    trouble = Bursts(seed)
    run_troubled(cloud, trouble)
    assert trouble.struck
