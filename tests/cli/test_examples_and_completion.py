import json

from click.shell_completion import ShellComplete
from click.testing import CliRunner

from benchmarks.synthetic_bundle import write_bundle
from flipbench.cli.main import cli
from flipbench.core.planning.build import make_plan
from flipbench.core.study.document import read_document
from flipbench.core.study.model import Study
from flipbench.loading.examples import example_text


def run(*arguments):
    return CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False).stdout


def offers(*words):
    found = ShellComplete(cli, {}, "flipbench", "_FLIPBENCH_COMPLETE").get_completions([*words[:-1]], words[-1])
    return [item.value if item.type == "plain" else item.type for item in found]


def test_the_list_gives_each_examples_question_and_whether_its_plan_needs_aws():
    for each in json.loads(run("init", "--list", "--json"))["examples"]:
        plan = make_plan(Study.parse(read_document(example_text(each["name"]).encode()).data))
        assert (each["needs_aws"], each["question"][-1]) == (plan.rig.remote, "?")
    assert "fsync-cost here What does an fsync" in " ".join(run("init", "--list").split())


def test_ids_are_completed_and_a_bundle_is_otherwise_a_folder(tmp_path):
    study_id = write_bundle(tmp_path / "bundle", {"stop": {"rounds": 2}}).result().id
    run("reindex", tmp_path / "bundle")
    assert offers("status", "") == offers("report", "2026") == [study_id]
    assert (offers("status", "1999"), offers("report", "bun")) == ([], ["dir"])


def test_the_shells_own_request_completes_an_example(flipbench):
    env = {"_FLIPBENCH_COMPLETE": "bash_complete", "COMP_WORDS": "flipbench init smb", "COMP_CWORD": "2"}
    assert flipbench(env=env).stdout.split() == ["plain,smb-encryption", "plain,smb-multichannel"]
