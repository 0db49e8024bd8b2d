"""The manual says what the product does: its studies plan, its commands exist, and its links lead somewhere."""

import itertools
import json
import re
import shlex
from pathlib import Path

import click
import jsonschema
import pytest

from flipbench.api.routes import ROUTES
from flipbench.cli.main import cli
from flipbench.core.fio.options import ALLOWED
from flipbench.core.formats.findings import CODES
from flipbench.core.planning.build import make_plan
from flipbench.core.plugins.setting_registry import all_settings
from flipbench.core.plugins.target_registry import TARGETS, target_class
from flipbench.core.study import model
from flipbench.core.study.clients import Clients
from flipbench.core.study.document import read_document
from flipbench.core.study.presets import PRESETS
from flipbench.core.study.workloads import OWN_KEYS
from tests.manual_tables import with_current_tables

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]}


def fenced(language):
    return [
        (path.name, block)
        for path, text in PAGES.items()
        for block in re.findall(f"```{language}\n(.*?)```", text, re.S)
    ]


STUDIES = [(page, text) for page, text in fenced("yaml") if re.search("^name:.*^workloads:", text, re.S | re.M)]
STUDIES += [(path.name, path.read_text()) for path in sorted((ROOT / "examples").glob("*.yaml"))]
COMMANDS = [line for _, block in fenced("(?:sh|console)") for line in re.findall(r"^(?:\$ )?flipbench .*", block, re.M)]


@pytest.mark.parametrize(("page", "text"), STUDIES, ids=[page for page, _ in STUDIES])
def test_each_study_shown_fits_the_schema_and_plans(page, text):
    data = read_document(text.encode()).data
    jsonschema.validate(data, json.loads((ROOT / "docs" / "study.schema.json").read_text()))
    if "job_file" not in text:
        assert make_plan(model.Study.parse(data)).workloads


@pytest.mark.parametrize("line", COMMANDS)
def test_each_command_shown_is_one_that_the_command_line_takes(line, data):
    line = line.replace("/mnt/data", str(data))
    words = shlex.split(line.removeprefix("$ ").removesuffix("\\"), comments=True)[1:]
    # The command ends at a pipe, a redirection or the like, unless that is inside quotes.
    words = list(itertools.takewhile(lambda word: not word.startswith(("|", ">", "&", ";")), words))
    command, context = cli, click.Context(cli)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.get_command(context, words.pop(0))
    assert command.make_context("flipbench", words).args == []


@pytest.mark.slow
def test_the_readmes_first_steps_work(flipbench, tmp_path):
    (steps,) = (block for page, block in fenced("sh") if page == "README.md" and "flipbench init" in block)
    for line in steps.splitlines():
        done = flipbench(*shlex.split(line, comments=True)[1:])
        assert done.returncode == 0, done.stderr
        if "init" in line:
            study = tmp_path / "study.yaml"
            text = study.read_text()
            for usual, short in (("runtime: auto", "runtime: 100ms, ramp: 0s"), ("margin: 5%", "rounds: 2")):
                assert usual in text
                text = text.replace(usual, short)
            study.write_text(text)
    assert "synced" in done.stdout


@pytest.mark.parametrize("path", [path for path in PAGES if path.parent.name == "docs"], ids=lambda path: path.name)
def test_the_generated_tables_are_current(path):
    assert PAGES[path] == with_current_tables(PAGES[path]), "Run `make docs`."


def test_every_finding_and_route_has_its_row():
    findings, api = (PAGES[ROOT / "docs" / name] for name in ("findings.md", "api.md"))
    assert [code for code, entry in CODES.items() if f"| `{code}` | {entry.severity} |" not in findings] == []
    assert [route.path for route in ROUTES if f"| `{route.method} {route.path}` |" not in api] == []


def test_the_reference_names_every_key_option_and_preset():
    sections = {"trial": model.Trial, "stop": model.Stop, "diagnose": model.Diagnose}
    keys = [f"{section}.{key}" for section, kind in sections.items() for key in kind.model_fields]
    for kind in (model.Study, model.ArmEntry, model.WorkloadEntry, model.Hook, Clients):
        keys += kind.model_fields
    reference = PAGES[ROOT / "docs" / "study.md"]
    assert [key for key in (*keys, *OWN_KEYS, *ALLOWED, *PRESETS, *TARGETS) if f"`{key}`" not in reference] == []


def test_every_setting_and_every_targets_key_is_described():
    manual = [text for path, text in PAGES.items() if path.name != "CHANGELOG.md"]
    names = [
        *(setting.name for setting in all_settings()),
        *(key for kind in TARGETS for key in target_class(kind).model_fields),
    ]
    assert [name for name in names if not any(f"`{name}`" in text for text in manual)] == []


def test_every_link_leads_somewhere_and_the_readme_links_every_page():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), (path.name, file)
            headings = re.findall("^#+ (.*)", PAGES.get(target, ""), re.M)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                path.name,
                anchor,
            )
    readme = PAGES[ROOT / "README.md"]
    assert [path.name for path in PAGES if f"({path.relative_to(ROOT).as_posix()})" not in readme] == ["README.md"]
