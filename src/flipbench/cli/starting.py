"""Makes and writes the study that `init` starts people with."""

import json
from pathlib import Path

import click
import yaml

from flipbench.core.errors import BadInput
from flipbench.core.planning.build import THIS_PLATFORM, make_plan
from flipbench.core.study.document import read_document
from flipbench.core.study.model import Study
from flipbench.core.text import printable
from flipbench.loading.job_files import Origins, keys_of, read_job_file

_FROM_JOB_FILE = """\
# Made from the fio job file {file}.
{notices}{name}
# The study makes a folder of its own in here, and removes it afterwards.
target: {{kind: directory, path: .}}

# Without arms, this is a plain measurement. To compare, list the alternatives:
# arms:
#   - name: plain
#   - {{name: synced, fio: {{fsync: 1}}}}

{workloads}"""


def study_from_job_file(path: Path) -> str:
    """It is planned before it is written, so that a fault is named by its line in the job file."""
    translation = read_job_file(path)
    text = _FROM_JOB_FILE.format(
        file=printable(path.name),
        notices="".join(f"# {printable(notice)}\n" for notice in translation.notices),
        name=_yaml({"name": printable(path.stem)[:200]}),
        workloads=_yaml({"workloads": [keys_of(workload) for workload in translation.workloads]}),
    )
    try:
        make_plan(Study.parse(read_document(text.encode(errors="replace")).data), THIS_PLATFORM)
    except BadInput as error:
        traced = Origins([(0, workload) for workload in translation.workloads]).locate(error).problems
        places = ("" if problem.place.endswith(".job_file") else str(path) for problem in traced)
        raise BadInput.of(p._replace(place=place) for p, place in zip(traced, places, strict=True)) from None
    return text


class _ListIndenter(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _yaml(data: object) -> str:
    return yaml.dump(data, Dumper=_ListIndenter, sort_keys=False, allow_unicode=True)


def write_study(text: str, output: Path | None, as_json: bool) -> None:
    path = output or Path("study.yaml")
    if str(path) == "-":
        click.echo(json.dumps({"study": text}) if as_json else text, nl=as_json)
        return
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise BadInput(str(path), f"{error.strerror}. Choose another name with --output.") from None
    said = f"Wrote {path}. Edit it, then: flipbench plan {path}"
    click.echo(json.dumps({"file": str(path.absolute())}) if as_json else said)
