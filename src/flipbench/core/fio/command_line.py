"""A pasted fio command line, or a script of them, read as the job file that it stands for. Nothing is ever run."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from flipbench.core import units
from flipbench.core.errors import BadInput, Problem, suggest
from flipbench.core.fio.job_file import MAX_SECTIONS, Include, OptionLine, Section, parse_job_file
from flipbench.core.fio.script import JOB_FILE, MAX_COMMANDS, SECTION_TITLE, ScriptCommand, read_script
from flipbench.core.fio.shell import Word, without_here_documents
from flipbench.core.fio.spelling import ABBREVIATED, FLAGS, usual_name

_MAX_ARGUMENTS = 500
# These are whole names to fio, though they begin another option's.
_NOT_ABBREVIATIONS = ("mem", "iomem")
# These change where, how often or for how long fio runs.
_WRAPPERS = re.compile(
    r"taskset|numactl|nice|ionice|chrt|timeout|watch|start|ssh|pdsh|clush|mpirun|srun|docker|kubectl"
)


@dataclass
class ParsedCommands:
    sections: list[Section] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def is_command_line(text: str) -> bool:
    """Returns whether the text holds a fio command. A job file does not, even if a comment in it shows one."""
    if "fio" not in text.lower() or SECTION_TITLE.search(without_here_documents(text)[0]):
        return False
    script = read_script(text)
    return bool(script.commands or script.refusals)


def parse_command_line(file: str, text: str, include: Include) -> ParsedCommands:
    """Returns the jobs of every fio command in the text. They wait for the command before, unless it ends in `&`."""
    script = read_script(text)
    if script.refusals:
        raise BadInput.of(Problem(f"{file}, line {line}", why) for line, why in sorted(script.refusals.items())[:10])
    commands = script.commands
    if len(commands) > MAX_COMMANDS:
        raise BadInput(file, f"This has over {MAX_COMMANDS} fio commands. Split it.")
    parsed = ParsedCommands()
    together: list[int] = []
    for command, following in zip(commands, [*commands[1:], None], strict=True):
        if len(command.arguments) > _MAX_ARGUMENTS or len(parsed.sections) > MAX_SECTIONS:
            message = "This has too many arguments or jobs for a command line. Write it as a job file, or split it."
            raise BadInput(f"{file}, line {command.line}", message)
        first, *rest = _sections_of(command, file, include)
        if command.joins_previous or (following and following.joins_previous):
            together.append(command.line)
            if any(line.option == "stonewall" and line.value != "0" for section in rest for line in section.lines):
                message = "Its jobs take turns while another fio command runs beside them. Remove the &, or stonewall."
                raise BadInput(f"{file}, line {command.line}", message)
        first.starts_fio = not command.joins_previous
        first.lines.append(OptionLine("stonewall", str(int(first.starts_fio)), file, command.line))
        parsed.sections += [first, *rest]
    if wrappers := {word for command in commands for word in command.prefix if _WRAPPERS.fullmatch(word)}:
        parsed.notices.append(f"The study starts fio itself, so these are not used: {', '.join(sorted(wrappers))}.")
    lines_by_notice: dict[str, Collection[int]] = {
        "Commands that & starts together are one workload": together,
        "Loops, functions and conditions are not followed, so each of these counts once": script.conditional_lines,
        "Only fio's options were read. Nothing is run, so other text is left out": script.other_lines,
    }
    parsed.notices += [f"{notice}: line {_listed(lines)}." for notice, lines in lines_by_notice.items() if lines]
    return parsed


def _listed(lines: Collection[int]) -> str:
    numbers = sorted(set(lines))
    return ", ".join(map(str, numbers[:10])) + (" and more" if len(numbers) > 10 else "")


def _sections_of(command: ScriptCommand, file: str, include: Include) -> list[Section]:
    """Returns one command's jobs. Options before the first `--name` are shared, as are those after `--name=global`."""
    shared: list[OptionLine] = []
    sections: list[Section] = []
    chosen: list[OptionLine] = []
    job_files: list[Word] = []
    current = shared
    for item in _arguments(command, file):
        if isinstance(item, Word):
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
        sections += _job_file_sections(word, command, shared, file, include)
    names = [section.name for section in sections]
    for line in chosen:
        if line.value not in names:
            raise BadInput.of(
                [line.problem(f"There is no job {units.shown(line.value)}. {suggest(line.value, names)}")]
            )
    if chosen:
        return [section for section in sections if section.name in {line.value for line in chosen}]
    return sections or [Section("job", shared)]


def _job_file_sections(
    word: Word, command: ScriptCommand, shared: list[OptionLine], file: str, include: Include
) -> list[Section]:
    place = f"{file}, line {word.line}"
    if word.text in ("...", "\u2026"):
        raise BadInput(place, "This command has been shortened. Paste all of it.")
    if re.match(r"[$`%]", word.text):
        message = (
            f"{units.shown(word.text)} may hold options, and the script does not give it one value. Write them out."
        )
        raise BadInput(place, message)
    try:
        name, text = include(file, word.text)
    except ValueError as error:
        message = _split_value(word, command) or f"fio would take {units.shown(word.text)} for a job file. {error}"
        raise BadInput(place, message) from None

    def filled(line: OptionLine) -> OptionLine:
        value = re.sub(r"\$\{(\w+)\}", lambda name: command.variables.get(name[1], name[0]), line.value)
        return line._replace(value=value)

    sections = [Section(each.name, [*shared, *map(filled, each.lines)]) for each in parse_job_file(name, text, include)]
    # fio runs job files one after another.
    sections[0].lines.append(OptionLine("stonewall", "1", file, word.line))
    return sections


def _split_value(word: Word, command: ScriptCommand) -> str | None:
    """Returns the message for a stray word that looks like the rest of the value before it."""
    position = command.arguments.index(word)
    option, equals, value = command.arguments[position - 1].text.partition("=")
    if not (position and equals) or JOB_FILE.fullmatch(word.text):
        return None
    is_path = option.lstrip("-") in ("filename", "directory")
    fix = "Remove it; a study uses files in its target." if is_path else "Write one value, or put it in quotes."
    return f"{option} holds a placeholder or an unquoted space: {units.shown(f'{value} {word.text}')}. {fix}"


def _arguments(command: ScriptCommand, file: str) -> Iterator[OptionLine | Word]:
    """Yields each option with its value, and each word that is no option."""
    words = command.arguments[::-1]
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
        line = OptionLine(option, value, file, word.line)
        if re.search(r"\s--[a-z]", re.sub(r"\$\([^)]*\)?|`[^`]*`?", "", value)):
            raise BadInput.of(
                [line.problem("Its quotes also hold other options, which fio would miss. Remove the quotes.")]
            )
        yield line


def _whole_name(key: str) -> str:
    """Returns the option's usual name. On a command line, fio takes any unambiguous beginning of one."""
    if key in ABBREVIATED or key in _NOT_ABBREVIATIONS or len(key) < 4:
        return usual_name(key)
    longer = {usual_name(name) for name in ABBREVIATED if name.startswith(key)}
    return longer.pop() if len(longer) == 1 else usual_name(key)
