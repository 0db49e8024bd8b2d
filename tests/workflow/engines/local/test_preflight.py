import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.core.study.model import Study
from flipbench.workflow.engines.local.preflight import preflight


def test_a_hook_whose_folder_is_missing_is_refused_rather_than_run_elsewhere(tmp_path):
    study = Study.parse(
        {
            "name": "hooked",
            "target": {"kind": "directory", "path": str(tmp_path)},
            "hooks": {"mode": {"get": "cat mode", "set": "true", "cwd": str(tmp_path / "gone")}},
            "workloads": [{"size": "1m"}],
        }
    )
    with pytest.raises(BadInput, match=r"hooks\.mode\.cwd: .*gone is not a folder"):
        preflight(study, make_plan(study))
