from pathlib import Path

import pytest

from flipbench.cli.lab import fill_lab_ids
from flipbench.core.errors import BadInput, NotFound
from flipbench.core.study.document import read_document
from flipbench.core.study.model import Study
from flipbench.loading.examples import example_text
from flipbench.loading.study_file import load_study
from flipbench.workflow.engines.cloud.admission import plan_for_aws
from tests.doubles.deployment import LAB, CloudFormation

EXAMPLES = [path for path in sorted(Path(__file__).parents[2].glob("examples/*.yaml")) if "fsvol-" in path.read_text()]


@pytest.fixture
def stacks(aws):
    return aws.add(CloudFormation(**{"flipbench-lab": LAB})).stacks


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_fsx_example_then_names_the_lab_and_still_plans(stacks, tmp_path, example):
    (tmp_path / "study.yaml").write_text(filled := fill_lab_ids(example.read_text()))
    with load_study(tmp_path / "study.yaml") as study:
        targets = [target for target in plan_for_aws(study).rig.targets if target.kind == "fsx-ontap"]
    assert targets
    for target in targets:
        only_smb = {each.protocol for each in targets} == {"smb"}
        assert target.volume == LAB["SmbVolume" if only_smb else "NfsVolume"]
        assert target.admin_secret in (None, LAB["AdminSecret"])
        if target.protocol == "smb":
            assert (target.share, target.smb_secret) == (None if target.scratch else LAB["Share"], LAB["SmbSecret"])
    assert "created for the study" not in filled
    assert filled.partition("\nworkloads:")[2] == example.read_text().partition("\nworkloads:")[2]


def test_sizes_become_a_slow_setting_of_the_lab_or_else_are_refused(stacks):
    plan = plan_for_aws(Study.parse(read_document(fill_lab_ids(example_text("cloud-write")).encode()).data))
    assert [arm.settings["fsx.throughput_capacity"] for arm in plan.arms] == [128, 512, 128, 512]
    with pytest.raises(BadInput, match="file systems that it creates"):
        fill_lab_ids(example_text("which-fsx-size"))


def test_flow_style_is_filled_and_comments_are_left_alone(stacks):
    text = "# protocol: smb\ntarget: {volume: fsvol-1, admin_secret: flipbench/a}  # share: yours\n"
    assert fill_lab_ids(text) == text.replace("fsvol-1", LAB["NfsVolume"]).replace("flipbench/a", LAB["AdminSecret"])


def test_an_example_without_fsx_is_refused():
    with pytest.raises(BadInput, match="does not use FSx"):
        fill_lab_ids("target: {kind: ebs}")


def test_a_missing_lab_says_how_to_make_one(stacks, monkeypatch):
    monkeypatch.setenv("FLIPBENCH_STACK", "other")
    with pytest.raises(NotFound, match=r"no stack named other-lab in us-east-1\. Run `flipbench deploy --lab`"):
        fill_lab_ids("volume: fsvol-1")
