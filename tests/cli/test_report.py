import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from flipbench.cli.commands.report import command
from flipbench.core.errors import BadInput
from tests.results.report import studies


@pytest.fixture
def bundle(tmp_path):
    return studies.japanese(tmp_path / "bundle").location


def report(*arguments):
    return CliRunner().invoke(command, [*map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.html", "<!doctype html>"), ("a.md", "## 暗号化の影響"), ("a.CSV", "\ufeffworkload,arm,kind"), ("a.json", "{")],
)
def test_the_format_follows_the_outputs_name(name, start, bundle, tmp_path):
    assert report(bundle, "--output", tmp_path / "new" / name).stdout == ""
    assert (tmp_path / "new" / name).read_text(encoding="utf-8").startswith(start)


def test_standard_output_is_utf_8_whatever_the_locale(bundle, flipbench):
    done = flipbench("report", bundle, "--summary", env={"PYTHONIOENCODING": "ascii"}, text=False)
    assert done.stdout.startswith(b"\xef\xbb\xbfworkload,arm,metric,")
    assert "暗号化あり" in done.stdout.decode()


def test_json_is_the_result_and_can_be_redacted(bundle):
    assert json.loads(report(bundle, "--format", "json").stdout)["bundle"] == bundle
    assert json.loads(report(bundle, "--format", "json", "--redact").stdout)["bundle"].startswith("path-")


def test_assets_are_every_chart_as_svg_and_png_with_its_title(tmp_path):
    done = report(studies.cancelled(tmp_path / "bundle").location, "--assets", tmp_path / "post")
    stems = ("changes", "percentiles", "trials", "within-trials")
    assert {path.name for path in (tmp_path / "post").iterdir()} == {f"{s}.{e}" for s in stems for e in ("png", "svg")}
    assert (tmp_path / "post/changes.png").read_bytes().startswith(b"\x89PNG")
    assert "'b' against 'a'" in "".join(ElementTree.parse(tmp_path / "post/changes.svg").getroot().itertext())
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--format", "md", "--summary"], "--summary: This is for CSV"),
        (["--format", "md", "--output", "{bundle}"], "--output: Could not write"),
        (["--assets", "{bundle}/result.json"], "--assets: Could not write"),
    ],
)
def test_bad_input_names_the_option(arguments, message, bundle):
    with pytest.raises(BadInput, match=message):
        report(bundle, *(argument.format(bundle=bundle) for argument in arguments))
