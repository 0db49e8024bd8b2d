"""A pasted fio command line, read as the job file that it stands for. Nothing is ever run.

The text may be a whole script or a piece of a terminal: whatever is not a fio command is passed over.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.errors import BadInput, suggest
from flipbench.core.fio.job_file import MAX_SECTIONS, Include, OptionLine, Section, parse_job_file
from flipbench.core.fio.options import ALIASES, ALLOWED
from flipbench.core.fio.spelling import usual_name

# The options that fio takes without a value. Any other takes the next word, unless it has `=`.
FLAGS = frozenset(
    "time_based group_reporting thread norandommap refill_buffers stonewall new_group zero_buffers "  # noqa: SIM905
    "exitall exitall_on_error wait_for_previous hipri fixedbufs registerfiles sqthread_poll userspace_reap "
    "minimal readonly append-terse bandwidth-log warnings-fatal parse-only version help".split()
)
_MAX_COMMANDS = 500
_MAX_ARGUMENTS = 500
_SECTION_TITLE = re.compile(r"^[ \t]*\[[^\]\n]*\][ \t]*(?:$|;|#(?!.*fio))", re.MULTILINE)
_PROGRAM = re.compile(r"(?:^|[/\\>$#%`])fio(?:\.exe)?$", re.IGNORECASE)
_JOB_FILE = re.compile(r".+\.(?:fio|ini|job|jobfile|cfg|conf)", re.IGNORECASE)
_WORD = re.compile(
    r"""(?P<end>\d?[<>][>&]?|[|&;]+)"""
    r"""|(?:"[^"]*"|'[^']*'|\$?\((?:[^()]|\([^()]*\))*\)|`[^`]*`|=<[\w -]+>|[^\s|&;<>])+"""
)
# A command in quotes: in Markdown, in an alias, or given to ssh.
_QUOTED_COMMAND = re.compile(r"""(`|'|"|\*\*)((?:\$ ?|sudo |sync; ?){0,3}fio +-.*?)\1""")
_CONTINUED = re.compile(r"(?:\\|(?<!\S)[`^])[ \t]*$")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)")
_SHELL_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^}]*))?\}|\$(?:env:)?([A-Za-z_]\w*)|%([A-Za-z_]\w*)%")
_FIO_KEYWORDS = ("pagesize", "mb_memory", "ncpus")
# What web pages and word processors make of quotes and spaces.
_PLAIN_CHARACTERS = str.maketrans("\u201c\u201d\u2018\u2019\xa0\u3000", "\"\"''  ", "\u200b")
_TYPESET_DASH = re.compile(r"(?<!\S)[\u2010-\u2015\u2212]+-?(?=[a-z])")
_ABBREVIATED = (*ALLOWED, *ALIASES, "runtime", "filesize", "filename", "directory", "group_reporting", "stonewall")
# These are whole names to fio, though they begin one of the above.
_NOT_ABBREVIATIONS = ("mem", "iomem")


class _Word(NamedTuple):
    text: str
    line: int


@dataclass
class _Command:
    # What follows `fio`, without its quotes.
    arguments: list[_Word]
    # What comes before it: a prompt, `sudo`, variables.
    prefix: list[str]
    # After `#`, which is root's prompt or a comment.
    after_hash: bool
    variables: dict[str, str]


@dataclass
class ParsedCommands:
    sections: list[Section] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def is_command_line(text: str) -> bool:
    """Returns whether the text holds a fio command. A job file does not, even if a comment in it shows one."""
    return "fio" in text.lower() and not _SECTION_TITLE.search(text) and bool(_read_script(text)[0])


def parse_command_line(file: str, text: str, include: Include) -> ParsedCommands:
    """Returns the jobs of every fio command in the text. Each command's jobs wait for the command before."""
    commands, other_lines = _read_script(text)
    if len(commands) > _MAX_COMMANDS:
        raise BadInput(file, f"This has over {_MAX_COMMANDS} fio commands. Split it.")
    parsed = ParsedCommands()
    for command in commands:
        if len(command.arguments) > _MAX_ARGUMENTS or len(parsed.sections) > MAX_SECTIONS:
            message = "This has too many arguments or jobs for a command line. Write it as a job file, or split it."
            raise BadInput(f"{file}, line {command.arguments[0].line}", message)
        sections = _sections_of(command, file, include)
        sections[0].lines.append(OptionLine("stonewall", "1", file, command.arguments[0].line))
        parsed.sections += sections
    wrappers = {word for command in commands for word in command.prefix} & {"taskset", "numactl", "nice", "ionice"}
    if wrappers:
        parsed.notices.append(f"The study starts fio itself, so these are not used: {', '.join(sorted(wrappers))}.")
    if other_lines:
        numbers = ", ".join(map(str, other_lines[:10])) + (" and more" if len(other_lines) > 10 else "")
        parsed.notices.append(
            f"Only fio's options were read. Nothing is run, so other text is left out: line {numbers}."
        )
    return parsed


def _read_script(text: str) -> tuple[list[_Command], list[int]]:
    """Returns the fio commands, and the numbers of the lines that hold anything else."""
    commands: list[_Command] = []
    other_lines: dict[int, None] = {}
    variables: dict[str, str] = {}
    for words, after_hash in _statements(text):
        if len(commands) > _MAX_COMMANDS:
            return commands, []
        start = _program_position(words)
        before = [word.text for word in words[:start]]
        assigned = {}
        for match in filter(None, map(_ASSIGNMENT.fullmatch, before)):
            assigned[match[1]] = _expand(match[2], variables)[:1000]
        if start is not None:
            commands.append(_Command(words[start + 1 :], before, after_hash, variables | assigned))
        elif before[0] == "for" and len(before) > 1:
            # A loop's variable has no one value, so an option that uses it is refused.
            variables.pop(before[1], None)
            other_lines[words[0].line] = None
        elif after_hash:
            continue
        elif assigned and all("=" in word or word in ("$", "export", "set") for word in before):
            variables |= assigned
        else:
            other_lines[words[0].line] = None
    # Beside a command without `#`, one with it has been commented out.
    return [command for command in commands if not command.after_hash] or commands, [*other_lines]


def _program_position(words: list[_Word]) -> int | None:
    for position, (word, following) in enumerate(itertools.pairwise(words)):
        if word.text in ("echo", "printf", "install", "man"):
            return None
        if _PROGRAM.search(word.text) and _is_fio_argument(following.text):
            return position
    return None


def _is_fio_argument(word: str) -> bool:
    """Returns whether the word can start a run of fio, as neither `--version` nor the `-rf` of `rm fio -rf` does."""
    if option := re.match(r"(--?)([a-z][\w-]+)(=?)", word):
        dashes, name, equals = option.groups()
        return name not in ("version", "help") and (
            dashes == "--" or bool(equals) or name in (*_ABBREVIATED, *FLAGS, "name")
        )
    return bool(_JOB_FILE.fullmatch(word))


def _statements(text: str) -> Iterator[tuple[list[_Word], bool]]:
    """Yields the words between the shell's separators, and whether their line starts with `#`."""
    for pieces in _logical_lines(text):
        after_hash = pieces[0].text.startswith("#")
        words: list[_Word] = []
        is_redirected = after_program = False
        for piece in pieces:
            for match in _WORD.finditer(piece.text):
                word = match[0]
                if word.startswith("#") and after_program:
                    break
                if is_redirected:
                    is_redirected = False
                elif not match["end"]:
                    # A continuation whose line break was lost leaves a bare backslash.
                    if word := re.sub(r"""^\\(?=-|$)|["']""", "", word):
                        words.append(_Word(word, piece.line))
                        after_program = after_program or _program_position(words[-2:]) is not None
                elif word[0] not in "|&;":
                    # Before the command, `>` ends a prompt.
                    is_redirected = after_program
                elif words:
                    yield words, after_hash
                    words, after_program = [], False
        if words:
            yield words, after_hash


def _logical_lines(text: str) -> Iterator[list[_Word]]:
    """Yields each line with those that continue it, whether by a mark at its end or by starting with an option."""
    pieces: list[_Word] = []
    continued = False
    plain = _TYPESET_DASH.sub("--", text.translate(_PLAIN_CHARACTERS))
    for number, line in enumerate(plain.split("\n"), 1):
        line = line.strip()
        if not line or line.startswith("```"):
            continue
        # `>` and `>>` are the prompts for a continued line, and the quoting of mail.
        rest = re.sub(r"^(?:[> ]+|More\? *)(?=-)", "", line)
        if pieces and (continued or re.match(r"--?[a-z]", rest)):
            line = rest
        elif pieces:
            yield pieces
            pieces = []
        if (
            not pieces
            and not line.startswith(("#", "echo", "printf"))
            and (quoted := _QUOTED_COMMAND.search(line[:4000]))
        ):
            line = quoted[2]
        continued = bool(_CONTINUED.search(line))
        pieces.append(_Word(_CONTINUED.sub("", line), number))
    if pieces:
        yield pieces


def _expand(text: str, variables: dict[str, str]) -> str:
    """Returns the text with the script's own variables filled in, and the others spelt as a job file spells them."""

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[3] or match[4]
        if name in _FIO_KEYWORDS:
            return f"${name}"
        return variables.get(name) or match[2] or f"${{{name}}}"

    text = re.sub(r"\$\(nproc\)|`nproc`", "$ncpus", text).replace("$((", "((").replace("\\$", "$")
    return _SHELL_VARIABLE.sub(value_of, text)


def _sections_of(command: _Command, file: str, include: Include) -> list[Section]:
    """Returns one command's jobs. Options before the first `--name` are shared, as are those after `--name=global`."""
    shared: list[OptionLine] = []
    sections: list[Section] = []
    chosen: list[OptionLine] = []
    job_files: list[_Word] = []
    current = shared
    for item in _arguments(command, file):
        if isinstance(item, _Word):
            job_files.append(item)
        elif item.option in ("client", "server", "remote-config"):
            message = "A study drives its own clients. Remove it, and list the machines under `clients`."
            raise BadInput.of([item.problem(message)])
        elif item.option == "section":
            chosen.append(item)
        elif item.option != "name":
            current.append(item)
        elif item.value == "global":
            current = shared
        else:
            sections.append(Section(item.value or "job", [*shared]))
            current = sections[-1].lines
    for word in job_files:
        sections += _job_file_sections(word, shared, file, include)
    names = [section.name for section in sections]
    for line in chosen:
        if line.value not in names:
            raise BadInput.of(
                [line.problem(f"There is no job {units.shown(line.value)}. {suggest(line.value, names)}")]
            )
    if chosen:
        return [section for section in sections if section.name in {line.value for line in chosen}]
    return sections or [Section("job", shared)]


def _job_file_sections(word: _Word, shared: list[OptionLine], file: str, include: Include) -> list[Section]:
    place = f"{file}, line {word.line}"
    if word.text in ("...", "\u2026"):
        raise BadInput(place, "This command has been shortened. Paste all of it.")
    try:
        name, text = include(file, word.text)
    except ValueError as error:
        raise BadInput(place, f"fio would take {units.shown(word.text)} for a job file. {error}") from None
    sections = [Section(each.name, [*shared, *each.lines]) for each in parse_job_file(name, text, include)]
    # fio runs job files one after another.
    sections[0].lines.append(OptionLine("stonewall", "1", file, word.line))
    return sections


def _arguments(command: _Command, file: str) -> Iterator[OptionLine | _Word]:
    """Yields each option with its value, and each word that is no option."""
    words = [_Word(_expand(word.text, command.variables), word.line) for word in reversed(command.arguments)]
    while words:
        word = words.pop()
        if not word.text.startswith("-"):
            yield word
            continue
        key, equals, value = word.text.lstrip("-").partition("=")
        if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", key, re.ASCII):
            message = f"{units.shown(word.text)} is not an option. Write it like --name=value."
            raise BadInput(f"{file}, line {word.line}", message)
        option = _whole_name(key.lower())
        if not equals and option not in FLAGS and words and not words[-1].text.startswith("-"):
            value = words.pop().text
        yield OptionLine(option, value, file, word.line)


def _whole_name(key: str) -> str:
    """Returns the option's usual name. On a command line, fio takes any unambiguous beginning of one."""
    if key in _ABBREVIATED or key in _NOT_ABBREVIATIONS or len(key) < 4:
        return usual_name(key)
    longer = {usual_name(name) for name in _ABBREVIATED if name.startswith(key)}
    return longer.pop() if len(longer) == 1 else usual_name(key)
