"""Finds the fio commands in a script, or in a piece of a terminal. Each is read whole, or else refused by its line."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from flipbench.core.fio import shell
from flipbench.core.fio.shell import PROGRAM, Statement, Word
from flipbench.core.fio.spelling import ABBREVIATED, FLAGS

MAX_COMMANDS = 500
SECTION_TITLE = re.compile(r"^[ \t]*\[[^\]\n]*\][ \t]*(?:$|;|#(?!.*fio))", re.MULTILINE)
JOB_FILE = re.compile(r".+\.(?:fio|ini|job|jobfile|cfg|conf)", re.IGNORECASE)
_LONGEST_VALUE = 2000
_MAX_NESTING = 4
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_DECLARING = re.compile(r"export|local|declare|readonly|typeset|-[a-zA-Z]+")
_FUNCTION = re.compile(r"(?<![\w-])([\w-]+) ?\(\)|\bfunction ([\w-]+)")
_ONLY_PRINTS = re.compile(r"--?(?:v|h|version|help|cmdhelp|enghelp|showcmd)(?:=.*)?")
_STARTS_PROGRAM = re.compile(r"sudo|time|nohup|exec|eval|env|command|timeout|\d+[smh]?|-\w|\w+=.*")
# Text that has a fio command somewhere in it.
_MENTION = re.compile(
    r"(?<![\w.-])fio(?:\.exe)?\s+(?:--?(?!version|help)[a-z][\w-]{2}|\$|\S+\.(?:fio|ini|job))"
    r"|(?<!\S)--(?:rw|readwrite|ioengine|iodepth|bs|blocksize|numjobs)[= ]"
    r"|^\$\{\w+\} \S+\.fio\b"
)
_UNCLEAR = "This seems to run fio, in a way that cannot be read. Write it as a plain `fio --name=...`, or remove it."


@dataclass
class ScriptCommand:
    # What follows `fio`, with the script's variables filled in.
    arguments: list[Word]
    # What comes before it, such as `sudo`.
    prefix: list[str]
    # What a job file that it names would see.
    variables: dict[str, str]
    # It starts while the command before it runs in the background.
    joins_previous: bool

    @property
    def line(self) -> int:
        return self.arguments[0].line


@dataclass
class Script:
    commands: list[ScriptCommand] = field(default_factory=list)
    # By line, why it cannot be read.
    refusals: dict[int, str] = field(default_factory=dict)
    # The lines that hold anything but fio commands and variables.
    other_lines: set[int] = field(default_factory=set)
    # The lines of the commands and variables that stand in a loop, a function or a condition.
    conditional_lines: set[int] = field(default_factory=set)


def read_script(text: str) -> Script:
    """Returns a text's fio commands, and what else it holds."""
    text, here_documents = shell.without_here_documents(text)
    script = _Reader(text, hash_is_prompt=False).script
    # Beside a command without `#`, one with it has been commented out.
    if not script.commands and any(_is_commented_command(each) for each in shell.statements(text)):
        script = _Reader(text, hash_is_prompt=True).script
    for line, content in here_documents.items():
        if SECTION_TITLE.search(content):
            script.refusals[line] = "This script writes its own job file. Paste only the job, from its first [section]."
        elif _MENTION.search(content):
            script.refusals[line] = "This hands fio commands to another program. Paste only those commands."
    return script


class _Reader:
    def __init__(self, text: str, hash_is_prompt: bool) -> None:
        self.script = Script()
        statements = [*shell.statements(text, hash_is_prompt)]
        self._functions = {name for names in _FUNCTION.findall(text) for name in names if name}
        self._variables: dict[str, str] = {}
        live = [statement for statement in statements if not statement.after_hash]
        times_set = Counter(name for statement in live for name, _, _ in _assignments(statement.words))
        self._reassigned = {name for name, count in times_set.items() if count > 1}
        # Only running the script would show their values.
        self._unknown = {name for statement in live for name in _set_at_run_time(statement, self._reassigned)}
        # By line, the variables that hold a fio command, until a fio command uses them.
        self._stored_commands: dict[str, int] = {}
        self._in_background = 0
        # Whether all that is running started at once, so that the next command can join it.
        self._can_join = False
        self._read_all(statements, 0)
        self.script.refusals |= dict.fromkeys(self._stored_commands.values(), _UNCLEAR)

    def _read_all(self, statements: list[Statement], nesting: int) -> None:
        commands = self.script.commands
        chain: list[Statement] = []
        earlier = len(commands)
        for statement in statements:
            if len(commands) > MAX_COMMANDS:
                return
            if statement.after_hash:
                if _is_commented_command(statement):
                    self.script.other_lines.add(statement.words[0].line)
                continue
            self._read(statement, nesting)
            chain.append(statement)
            if statement.end == "&":
                self._send_to_background(chain, len(commands) - earlier)
            if statement.end not in ("|", "|&", "&&", "||"):
                chain, earlier = [], len(commands)

    def _send_to_background(self, chain: list[Statement], fio_commands: int) -> None:
        first = chain[0].words[0]
        is_block = first.text in (*shell.BLOCK_ENDS, *self._functions) and self.script.conditional_lines
        if is_block or fio_commands > 1 or (fio_commands and chain[0].conditional):
            self.script.refusals[first.line] = (
                "With & on a loop, a function or a group, it is not clear which fio commands run together. "
                "Write them one to a line, or use --numjobs for copies."
            )
        elif fio_commands:
            self._in_background += 1
            self._can_join = True

    def _known(self, names: Iterable[str], statement: Statement) -> dict[str, str]:
        """Returns the values of those variables that are sure to have one when the statement runs."""
        return {
            name: self._variables[name]
            for name in names
            if name in self._variables
            and not (name in self._unknown or (statement.conditional and name in self._reassigned))
        }

    def _read(self, statement: Statement, nesting: int) -> None:
        variables = self._known(re.findall(r"\w+", " ".join(word.text for word in statement.words)), statement)
        line, earlier = statement.words[0].line, len(self.script.commands)
        for word in statement.words:
            for inner in shell.substitutions(word):
                self._read_inner(inner, statement, variables, nesting)
        has_run = len(self.script.commands) > earlier
        if assignments := _assignments(statement.words):
            self._assign(assignments, statement, variables, has_run)
            return
        words = [each for word in statement.words for each in shell.fields(word, variables)]
        texts = [word.text for word in words]
        if (start := _program_position(texts)) is not None:
            self._add_command(words[start + 1 :], texts[:start], statement)
        elif texts[:1] == ["wait"]:
            self._in_background = max(self._in_background - len(texts[1:]), 0) if texts[1:] else 0
            self._can_join = False
        else:
            self.script.other_lines.add(line)
            if not has_run and set(texts).isdisjoint(shell.PRINTING):
                # As in `ssh host 'fio ...'`.
                for word in (word for word in words if " " in word.text):
                    self._read_inner(word, statement, variables, nesting)
                if len(self.script.commands) == earlier and _MENTION.search(" ".join(_without_paths(texts))):
                    self.script.refusals.setdefault(line, _UNCLEAR)
        if len(self.script.commands) > earlier:
            for name in re.findall(r"[$%]\{?(\w+)", " ".join(word.text for word in statement.words)):
                self._stored_commands.pop(name, None)

    def _read_inner(self, text: Word, outer: Statement, variables: dict[str, str], nesting: int) -> None:
        if "fio" not in shell.expand(text.text, variables).lower():
            return
        if nesting < _MAX_NESTING:
            self._read_all(shell.inner_statements(text, outer), nesting + 1)
        elif _MENTION.search(text.text):
            self.script.refusals[text.line] = _UNCLEAR

    def _assign(
        self, assignments: list[tuple[str, bool, str]], statement: Statement, variables: dict[str, str], has_run: bool
    ) -> None:
        line = statement.words[0].line
        for name, appends, text in assignments:
            is_array = text.startswith("(")
            value = shell.expand(shell.unquoted(f" {text[1:-1]}" if is_array else text), variables)
            if appends:
                value = variables.get(name, "" if is_array and name not in self._variables else f"${{{name}}} ") + value
            if has_run or len(value) > _LONGEST_VALUE:
                value = f"${{{name}}}"
            elif re.match(r"\s*(?:sudo )?\S*fio +-", value):
                self._stored_commands[name] = line
            for used in re.findall(r"\$\{?(\w+)", text) if name in self._stored_commands else ():
                if used != name:
                    self._stored_commands.pop(used, None)
            self._variables[name] = variables[name] = value.replace("\n", " ")
        if statement.conditional:
            self.script.conditional_lines.add(line)

    def _add_command(self, arguments: list[Word], prefix: list[str], statement: Statement) -> None:
        variables = self._known(self._variables, statement)
        exported = {match[1]: match[3] for match in map(_ASSIGNMENT.fullmatch, prefix) if match}
        command = ScriptCommand(arguments, prefix, variables | exported, joins_previous=self._in_background > 0)
        if command.joins_previous and not self._can_join:
            self.script.refusals[command.line] = (
                "This starts while an earlier fio command may still run in the background. Put `wait` before it."
            )
        if not {"xargs", "parallel", "-exec"}.isdisjoint(prefix):
            self.script.refusals[command.line] = _UNCLEAR
        if statement.conditional:
            self.script.conditional_lines.add(command.line)
        self.script.commands.append(command)
        self._can_join = False


def _assignments(words: list[Word]) -> list[tuple[str, bool, str]]:
    """Returns each name, whether it is appended to, and its value, for a statement that only sets variables."""
    texts = [word.text for word in words]
    if texts[0].lower() == "set":
        # In cmd, the value is the rest of the line.
        texts = [shell.unquoted(" ".join(texts[1:]))]
    if _DECLARING.fullmatch(texts[0]):
        # A bare name is only declared.
        texts = [text for text in texts if not text.isidentifier()]
    matches = [_ASSIGNMENT.fullmatch(text) for text in itertools.dropwhile(_DECLARING.fullmatch, texts)]
    return [(match[1], bool(match[2]), match[3]) for match in matches if match] if all(matches) else []


def _set_at_run_time(statement: Statement, reassigned: set[str]) -> Iterator[str]:
    """Yields the variables whose values depend on a loop, a condition or input, or that are set in parts."""
    first, *rest = (word.text for word in statement.words)
    if first in ("for", "select"):
        yield from re.findall(r"\w+", " ".join(rest))[:1]
    elif first in ("read", "unset", "let") or first.startswith("((") or "read" in rest[:1]:
        yield from re.findall(r"\w+", " ".join([first, *rest]))
    elif element := re.match(r"(\w+)\[[^\]]*\]\+?=", first):
        yield element[1]
    elif statement.conditional:
        yield from (name for name, _, _ in _assignments(statement.words) if name in reassigned)


def _is_commented_command(statement: Statement) -> bool:
    texts = [shell.unquoted(word.text) for word in statement.words]
    start = _program_position(texts) if statement.after_hash else None
    return start is not None and _is_fio_argument(texts[start + 1])


def _program_position(words: list[str]) -> int | None:
    """Returns where `fio` stands among a statement's words, if the statement runs it."""
    is_first = True
    for position, (word, following) in enumerate(itertools.pairwise(words)):
        if word in shell.PRINTING:
            return None
        if PROGRAM.search(word) and not _ASSIGNMENT.match(word) and not _ONLY_PRINTS.fullmatch(following):
            rest = words[position + 1 :]
            is_prose = len(rest) > 2 and all(each[:1].isalnum() for each in rest)
            if _is_fio_argument(following) or (is_first and not is_prose):
                return position
        is_first = is_first and bool(_STARTS_PROGRAM.fullmatch(word))
    return None


def _is_fio_argument(word: str) -> bool:
    """Returns whether the word can start a run of fio, as the `-rf` of `rm fio -rf` does not."""
    if option := re.match(r"(--?)([a-z][\w-]+)(=?)", word):
        dashes, name, equals = option.groups()
        return dashes == "--" or bool(equals) or name in (*ABBREVIATED, *FLAGS, "name")
    return bool(JOB_FILE.fullmatch(word))


def _without_paths(words: list[str]) -> list[str]:
    """Returns the words, except files and folders that are only named fio, as in `cp /mnt/fio $BACKUP`."""
    return [word for word in words if not word.endswith("/fio") or word.endswith("bin/fio")]
