"""JUnit XML, and what every format says of a bad night."""

import csv
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from click.testing import CliRunner

from flipbench.cli.main import cli
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.results.report.formats import render
from flipbench.results.report.gate import gate_sentence
from flipbench.results.report.junit import render_junit
from flipbench.results.report.sentences import lead_sentence
from flipbench.results.report.sources import Sources
from flipbench.results.report.terminal import print_result
from flipbench.workflow.engines.local.sqlite import SqliteTable
from tests.golden import studies as golden
from tests.golden.made_up import BEGAN_AT, run_made_up
from tests.results.history.nights import judge, night, steady

ROOT = Path(__file__).parents[3]
GOLDEN = sorted((ROOT / "tests" / "golden" / "expected").glob("*.json"))


def names(root, outcome):
    return [case.get("name") for case in root.findall(f".//testcase[{outcome}]")]


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_a_case_fails_exactly_when_the_gate_does_and_an_undecided_one_is_skipped(path):
    result = Result.model_validate_json(path.read_text())
    root = ElementTree.fromstring(render_junit(result))
    suite, every = root.find("testsuite"), [case.get("name") for case in root.iter("testcase")]
    assert bool(names(root, "failure")) == (result.gate == "fail")
    assert ("the study" in names(root, "failure")) == (result.status != "completed")
    counts = [len(set(every)), len(names(root, "failure")), len(names(root, "skipped"))]
    assert [int(suite.get(name)) for name in ("tests", "failures", "skipped")] == counts
    undecided = sum(c.verdict == "undecided" for c in result.comparisons)
    assert sum(" against " in name for name in names(root, "skipped")) == undecided


def test_names_stay_text_and_a_failed_gate_with_no_case_to_blame_still_fails():
    name = '<a b="c">&]]> 日本語 \x00\x1b\ufffe'
    result = Result(id="1", name=name, status="completed", gate="fail", bundle="", margin=0.05)
    root = ElementTree.fromstring(render_junit(result).encode())
    assert root.find("testsuite").get("name").startswith('<a b="c">&]]> 日本語')
    assert "nothing could be compared" in root.find(".//failure").get("message")


def test_every_format_says_the_first_bad_night_with_the_usual_level(tmp_path, capsys):
    first, second = judge(SqliteTable(tmp_path / "db"), *steady(), night(8, b=621), night(9, b=621))[-2:]
    said = "'w' with 'b' is worse than usual in this run (IOPS -31.1%: 621 IOPS, usually 901 IOPS)"
    print_result(first)
    assert said in " ".join(capsys.readouterr().out.split()) and lead_sentence(first).startswith(said)
    assert "worse than usual" in gate_sentence(first.model_copy(update={"gate": "pass"}))
    texts = {form: render(form, first, Evidence(), Sources("", [], 0)) for form in ("html", "md", "junit", "summary")}
    assert all("901 IOPS" in text for text in texts.values())
    rows = csv.DictReader(texts["summary"].splitlines())
    assert {row["arm"]: "-31.1%" in row["history"] for row in rows} == {"a": False, "b": True}
    assert "w: b, IOPS as usual" in names(ElementTree.fromstring(texts["junit"]), "skipped")
    assert "w: b, IOPS as usual" in names(ElementTree.fromstring(render_junit(second)), "failure")
    assert "regressed from its usual level since 1970-01-09 (IOPS -31.1%: 621 IOPS" in lead_sentence(second)


@pytest.mark.slow
def test_the_manuals_pull_request_job_fails_a_slower_head_and_writes_its_comment(home, data, tmp_path, monkeypatch):
    section = (ROOT / "docs" / "ci-gate.md").read_text().partition("## A pull request")[2]
    (job,) = yaml.safe_load(re.search(r"```\n(.*?)```", section, re.DOTALL)[1])["jobs"].values()
    lines = [line for step in job["steps"] for line in step.get("run", "").splitlines()]
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("flipbench ")]
    study = {"name": "pr", "seed": 1, "target": {"kind": "directory", "path": str(data)}, "workloads": [golden.READS]}
    study |= {"trial": {"runtime": "15s"}, "stop": {"rounds": 4}}
    monkeypatch.chdir(tmp_path)
    for day, (run, iops) in enumerate(zip(commands[:2], (10_000, 6_000), strict=True)):
        out = tmp_path / run[run.index("--out") + 1]
        run_made_up(study, golden.steady(0, iops=iops), home, out=out, began_at=BEGAN_AT + day * 86400)

    done = [CliRunner().invoke(cli, each, standalone_mode=False, catch_exceptions=False) for each in commands[2:]]

    assert [each.return_value or 0 for each in done] == [3, 0, 0, 0]
    assert "slower" in (tmp_path / "comment.md").read_text() and "--body-file comment.md" in lines[-2]
    assert names(ElementTree.parse(tmp_path / "storage.xml"), "failure") == ["randread-4k: head against base, IOPS"]
