"""`inspect` and `compare`, as commands."""

import json

import pytest

from flipbench.core.errors import BadInput
from flipbench.results.imported.comparing import compare_paths
from tests.results.imported.samples import document, entry, normal


@pytest.fixture
def sides(tmp_path):
    for name, iops in (("old", 1000), ("new", 800)):
        (tmp_path / name).mkdir()
        for step in range(3):
            (tmp_path / name / f"{step}.txt").write_text(normal(iops=iops + step))
    return "before=old", "after=new"


def test_inspect_reads_what_it_can_and_names_the_rest(flipbench, tmp_path):
    (tmp_path / "cut.json").write_text(document(entry())[:200])
    done = flipbench("inspect", "cut.json", "-", "--json", input=normal())
    found = json.loads(done.stdout)
    (group,) = found["runs"][0]["groups"]
    assert (done.returncode, found["runs"][0]["file"], found["unread"][0]["file"]) == (0, "standard input", "cut.json")
    assert (group["read"]["iops"], "write" in group) == (1000, False)
    assert "cut.json" in done.stderr
    assert flipbench("inspect", "cut.json").returncode == 2


def test_inspect_fits_80_columns_and_passes_on_no_control_character(flipbench):
    done = flipbench("inspect", "-", input=document(entry(jobname="\x1b[2J" + "long" * 40, error=5)))
    assert "\x1b" not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "1,000" in done.stdout
    assert "io-error" in done.stdout


def test_compare_writes_nothing_unless_asked(flipbench, tmp_path, sides):
    before = set(tmp_path.rglob("*"))
    done = flipbench("compare", *sides)
    assert (done.returncode, set(tmp_path.rglob("*"))) == (0, before)
    assert "worse" in done.stdout


def test_compare_writes_a_bundle_that_report_opens(flipbench, tmp_path, sides):
    result = json.loads(flipbench("compare", *sides, "--out", "bundle", "--json").stdout)
    assert json.loads(flipbench("report", "bundle", "--format", "json").stdout) == result
    assert "randread-4k" in (tmp_path / "bundle" / "report.html").read_text()
    assert len(flipbench("report", "bundle", "--format", "csv").stdout.splitlines()) == 7
    assert (tmp_path / "bundle/imported/before/0001-0.txt").read_text() == normal()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["old", "new"], "needs a name"),
        (["a=old", "a=new"], "different names"),
        (["a=old", "b=nowhere"], "no such file"),
        (["a=-", "b=-"], "only once"),
        (["a=old", "b=data"], "has no files"),
    ],
)
@pytest.mark.usefixtures("sides", "data")
def test_compare_refuses_sides_that_it_cannot_use(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=message):
        compare_paths(arguments, [], None)
