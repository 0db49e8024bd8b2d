"""The text of a new study, made from a fio job file or command line."""

import re

import yaml

from flipbench.core.errors import BadInput
from flipbench.core.planning.build import THIS_PLATFORM, make_plan
from flipbench.core.study.document import read_document
from flipbench.core.study.job_workloads import Translation
from flipbench.core.study.model import Study
from flipbench.core.text import printable
from flipbench.loading.job_files import PASTED, Origins, keys_of, read_pasted

_TEMPLATE = """\
# Made from {origin}.
{notices}{name}
# The study makes a folder of its own in here, and removes it afterwards.
{target}
# Without arms, this is a plain measurement. To compare, list the alternatives:
# arms:
#   - name: plain
#   - {{name: synced, fio: {{fsync: 1}}}}
# trial: {{runtime: auto}}   # compares sooner, for workloads with no runtime of their own

{workloads}"""


def study_from_text(text: str, name: str | None = None) -> str:
    """Returns the YAML of a study for a pasted job file or fio command line, with the notices as comments.

    It runs nothing, and reads no file or environment variable. Raises BadInput with the line of each fault.
    """
    translation = read_pasted(text)
    return study_text(translation, name or translation.workloads[0].name, "pasted fio options", PASTED)


def study_text(translation: Translation, name: str, origin: str, place: str) -> str:
    """Returns the YAML of a study. It is planned first, so that a fault is named by its line in the job file."""
    text = _TEMPLATE.format(
        origin=printable(origin),
        notices="".join(f"# {printable(notice)}\n" for notice in translation.notices),
        name=yaml_text({"name": printable(name)[:200]}),
        target=_target_text(translation.directories),
        workloads=yaml_text({"workloads": [keys_of(workload) for workload in translation.workloads]}),
    )
    try:
        make_plan(Study.parse(read_document(text.encode(errors="replace")).data), THIS_PLATFORM)
    except BadInput as error:
        traced = Origins([(0, workload) for workload in translation.workloads]).locate(error).problems
        raise BadInput.of(p._replace(place="" if p.place.endswith(".job_file") else place) for p in traced) from None
    return text


def _target_text(directories: list[str]) -> str:
    """Returns the target: fio's `directory` if there is just one, and otherwise the present folder."""
    path, dropped = ".", ""
    if len(directories) == 1 and not re.search(r"[$`]|^~", directories[0]):
        path = directories[0]
    elif directories:
        named = printable(", ".join(directories))
        dropped = f"# fio's directory ({named}) is dropped, since a target is one plain path. Put yours here.\n"
    keys = {"target": {"kind": "directory", "path": path}}
    return dropped + yaml.safe_dump(keys, default_flow_style=None, sort_keys=False, allow_unicode=True, width=10_000)


class _ListIndenter(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def yaml_text(data: object) -> str:
    """Returns keys as YAML, in their own order."""
    return yaml.dump(data, Dumper=_ListIndenter, sort_keys=False, allow_unicode=True)
