import pytest

from tests.doubles.windows.agent import WindowsAgent
from tests.workflow.engines.cloud.harness import Cloud


@pytest.mark.slow
@pytest.mark.system
def test_a_windows_client_measures_its_volume_through_the_stacks_own_document(aws, tmp_path):
    study = {
        "name": "windows",
        "target": {"kind": "ebs", "size": "1g"},
        "clients": {"os": "windows"},
        "workloads": [{"rw": "randread", "bs": "4k", "size": "1m"}],
        "trial": {"runtime": "100ms", "ramp": "0s"},
        "stop": {"rounds": 1},
        "diagnose": {"rounds": 0},
    }
    with Cloud(aws, tmp_path / "cloud", WindowsAgent).running() as cloud:
        result = cloud.run(study)
        assert (result.status, [invocation.stderr for invocation in cloud.ssm.invocations]) == ("completed", [""] * 3)
        assert result.measurements[0].read.iops > 0
        assert {invocation.system for invocation in cloud.ssm.invocations} == {"windows"}
        assert (cloud.ebs.volumes, cloud.agent.data_files()) == ({}, [])
        cloud.check_permissions()
