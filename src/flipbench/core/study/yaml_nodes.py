"""YAML text to a graph of nodes, in which an alias is the node that it names.

libyaml parses, since a parser in Python takes seconds over the largest study. Its own graph builder recurses in C
without a limit, and gives words their meanings of YAML 1.1, so only its events are used.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

import yaml

from flipbench.core.errors import BadInput
from flipbench.core.study.yaml_faults import earlier_fault

MAX_DEPTH = 16
# A little over the longest list that a study can use, whose own check names its place.
_MAX_ENTRIES = 600
_PARSER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


class Node(NamedTuple):
    # A `word` has neither quotes nor a tag, so it may also be a number, a boolean or null.
    kind: Literal["word", "text", "list", "mapping"]
    line: int
    text: str
    # A mapping's keys and values take turns.
    inside: list["Node"]


def read_nodes(text: str) -> Node | None:
    """Parses YAML into nodes. Returns None if the text holds no document."""
    try:
        return _graph(yaml.parse(text, _PARSER))
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        before = text.encode()[: error.position].count(b"\n")
        raise _invalid(f"it holds the control character U+{error.character:04X}. Remove that.", before + 1) from None


def _explained(error: yaml.MarkedYAMLError, text: str) -> BadInput:
    problem, mark = error.problem or "", error.problem_mark or error.context_mark
    line, column = (mark.line + 1, mark.column) if mark else (1, 0)
    typed = "".join(text.split("\n")[line - 1 : line])
    if "nesting depth" in problem:
        return _too_deep(line)
    if "Unicode" in problem:
        return _invalid("a \\u escape is not a whole character. Type the character itself.", line)
    if typed.startswith("```"):
        return _invalid("``` is Markdown's. Remove this line, and the one that closes it.", line)
    if re.search(r": +>=? *[\d.]", typed):
        return _invalid('a value cannot start with >. Put it in quotes: ">= 10000".', line)
    if "cannot start any token" in problem and (first := typed[column : column + 1].strip()):
        return _invalid(f"a value cannot start with {first}. Put it in quotes.", line)
    if fault := earlier_fault(error, text, _PARSER):
        return _invalid(*fault)
    return _invalid(f"{problem}. Check its indentation, colons and quotes.", line)


def _too_deep(line: int) -> BadInput:
    return BadInput("", "The study is nested too deeply. Flatten it.", line)


def _invalid(problem: str, line: int) -> BadInput:
    return BadInput("", f"This is not valid YAML: {problem}", line)


def _graph(events: Iterator[yaml.Event]) -> Node | None:
    documents = Node("list", 1, "", [])
    unclosed, anchors = [documents], dict[str, Node]()
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            unclosed.pop()
        elif isinstance(event, yaml.DocumentStartEvent) and documents.inside:
            raise _invalid("a second document starts here. Keep one study in a file.", _line(event))
        elif isinstance(event, yaml.NodeEvent):
            node, parent = _node(event, anchors), unclosed[-1]
            parent.inside.append(node)
            if isinstance(event, yaml.CollectionStartEvent):
                unclosed.append(node)
            if len(unclosed) > 2 * MAX_DEPTH:
                raise _too_deep(node.line)
            if parent.kind == "list" and len(parent.inside) > _MAX_ENTRIES:
                message = "This list passes the limit of 500 workloads, and no list may be longer. Cut it."
                raise BadInput("", message, parent.line)
    return documents.inside[0] if documents.inside else None


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _node(event: yaml.NodeEvent, anchors: dict[str, Node]) -> Node:
    line = _line(event)
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise _invalid(f"no anchor &{event.anchor} comes before this. Add it, or put the word in quotes.", line)
        return anchors[event.anchor]
    if isinstance(event, yaml.ScalarEvent):
        node = Node("text" if event.style or event.tag else "word", line, event.value, [])
    else:
        node = Node("list" if isinstance(event, yaml.SequenceStartEvent) else "mapping", line, "", [])
    if event.anchor:
        anchors[event.anchor] = node
    return node
