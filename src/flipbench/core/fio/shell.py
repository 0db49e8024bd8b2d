"""As much of the syntax of sh, cmd and PowerShell as pasted fio commands use. Nothing is ever run.

Pasted text also has prompts, prose and typeset quotes, which a shell's own grammar would reject.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

PROGRAM = re.compile(r"(?:^|[/\\>$#%`])fio(?:\.exe)?$", re.IGNORECASE)
# These only print what follows, or fetch it.
PRINTING = ("echo", "printf", "install", "man")
# Up to four levels of them.
_BRACKETS = r"\((?:[^()]|" * 3 + r"\([^()]*+\)" + r")*+\)" * 3
_UNBROKEN = rf""""(?:\${_BRACKETS}|[^"])*+"|'[^']*+'|{_BRACKETS}|`[^`]*+`|=<[\w -]+>"""
_TOKEN = re.compile(rf"(?P<redirect>&>>?|\d?[<>][>&]?(?!\())|(?P<end>[|&;]+)|(?:{_UNBROKEN}|[<>](?=\()|[^\s|&;<>])++")
_FIELD = re.compile(rf"(?:{_UNBROKEN}|\S)++")
_SUBSTITUTION = re.compile(rf"(?:^|(?<=[$<]))({_BRACKETS})|(`[^`]*+`)")
_CONTINUED = re.compile(r"(?:\\|(?<!\S)[`^])[ \t]*$")
_OPEN_VALUE = re.compile(rf"""(?:\w+ )?\w+\+?=(?=["'(]|\$\()(?!\$?(?:{_UNBROKEN}))""")
_SETS_VARIABLE = re.compile(r"\w+\+?=.*", re.DOTALL)
_MAX_VALUE_LINES = 100
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-? *['"\\]?([A-Za-z_]\w*)""")
_VARIABLE = re.compile(r"\$\{(\w+)(?:\[[@*]\])?(?::?-([^}]*))?\}|\$(?:env:)?([A-Za-z_]\w*)|%([A-Za-z_]\w*)%")
_FIO_KEYWORDS = ("pagesize", "mb_memory", "ncpus")
_FIO = re.compile(r"\bfio\b", re.IGNORECASE)
# What web pages and word processors make of quotes and spaces.
_PLAIN_CHARACTERS = str.maketrans("\u201c\u201d\u2018\u2019\xa0\u3000", "\"\"''  ", "\u200b")
_TYPESET_DASH = re.compile(r"(?<!\S)[\u2010-\u2015\u2212]+-?(?=[a-z])")
# A command starts after a keyword; or after a function's name, a pattern of `case`, or a prompt.
_KEYWORDS = ("if", "elif", "while", "until", "then", "do", "else", "!", "(")
_LEADS_IN = re.compile(r"\{|[\w-]*\(\)\{?|[^( ]*\)|[^= ]*[$#]|%")
_BLOCK_STARTS = ("if", "case", "for", "while", "until", "select", "(")
BLOCK_ENDS = ("fi", "esac", "done", "}", ")")


class Word(NamedTuple):
    text: str
    line: int


@dataclass
class Statement:
    # With their quotes, and without prompts, keywords and redirections.
    words: list[Word]
    # The separator after it, if any.
    end: str
    # Its line starts with `#`, which is root's prompt or a comment.
    after_hash: bool
    # It is in a loop, a function or a condition, so it may run any number of times.
    conditional: bool = False


def without_here_documents(text: str) -> tuple[str, dict[int, str]]:
    """Returns the text with its here-documents blanked, and each one's content by the line that starts it."""
    lines, documents = text.split("\n"), {}
    bare = [line.strip() for line in lines]
    last_seen = {line: number for number, line in enumerate(bare)}
    for number, line in enumerate(lines):
        start = None if bare[number].startswith("#") else _HERE_DOCUMENT.search(line)
        if start and last_seen.get(start[1], 0) > number:
            end = bare.index(start[1], number + 1)
            documents[number + 1] = "\n".join(lines[number + 1 : end])
            lines[number + 1 : end + 1] = [""] * (end - number)
    return "\n".join(lines), documents


def statements(text: str, hash_is_prompt: bool = False) -> Iterator[Statement]:
    """Yields the statements of a script, or of a piece of a terminal."""
    depth, guarded, after_and = 0, False, False
    for line in _logical_lines(text):
        after_hash = line.text.startswith("#") and not hash_is_prompt
        for words, end in _split(line):
            start = _command_start(words)
            texts = [word.text for word in words]
            if not after_hash:
                depth += sum(word in _BLOCK_STARTS for word in texts[: start + 1])
                depth += sum(word == "{" or word.endswith("){") for word in texts)
                depth = max(depth - (texts[0] in BLOCK_ENDS), 0)
            if command := words[start:] or (words if texts[0] in BLOCK_ENDS else []):
                # Any command can be the test for an assignment, as in `grep -q big conf && BS=1m`.
                is_tested = after_and and bool(_SETS_VARIABLE.fullmatch(command[-1].text))
                yield Statement(command, end, after_hash, depth > 0 or guarded or is_tested)
            after_and = end == "&&" and not _SETS_VARIABLE.fullmatch(texts[0])
            guarded = end == "||" or (end == "&&" and (guarded or texts[0] in ("[", "[[", "test")))


def inner_statements(text: Word, outer: Statement) -> list[Statement]:
    """Returns the statements of text that stands in quotes or brackets, where they have the same conditions."""
    # Its line breaks only continue the outer statement.
    inner = [*statements(text.text.replace("\n", " \\\n"))]
    for statement in inner:
        statement.words = [Word(word.text, word.line + text.line - 1) for word in statement.words]
        statement.conditional |= outer.conditional
    return inner


def substitutions(word: Word) -> list[Word]:
    """Returns the commands that a word runs in brackets or backticks."""
    return [Word(found[0][1:-1], word.line) for found in _SUBSTITUTION.finditer(word.text)]


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Returns the text with known variables filled in, and the others spelt as a job file spells them."""

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[3] or match[4]
        if name in _FIO_KEYWORDS:
            return f"${name}"
        return variables.get(name) or match[2] or variables.get(name, f"${{{name}}}")

    text = re.sub(r"(?:\$\(|`)(?:which|command -v) fio[)`]", "fio", text)
    text = re.sub(r"\$\(nproc\)|`nproc`", "$ncpus", text).replace("$((", "((").replace("\\$", "$")
    return _VARIABLE.sub(value_of, text)


def fields(word: Word, variables: Mapping[str, str]) -> list[Word]:
    """Returns the arguments that a word becomes, without quotes. An array, or a variable outside quotes, is split."""
    text = expand(re.sub(r'"(\$\{\w+\[@\]\})"', r"\1", word.text), variables)
    return [Word(bare, word.line) for field in _FIELD.findall(text) if (bare := unquoted(field))]


def unquoted(text: str) -> str:
    # A continuation whose line break was lost leaves a bare backslash.
    return re.sub(r"""^\\(?=-|$)|["']""", "", text)


def _command_start(words: list[Word]) -> int:
    start = 0
    for position, word in enumerate(words):
        if word.text.startswith("--") or word.text in PRINTING or PROGRAM.search(word.text):
            break
        if _LEADS_IN.fullmatch(word.text) or (position == start and word.text in _KEYWORDS):
            start = position + 1
    return start


def _split(line: Word) -> Iterator[tuple[list[Word], str]]:
    """Yields the words between the shell's separators, with the separator that ends them."""
    words: list[Word] = []
    number, counted = line.line, 0
    is_redirected = after_option = False
    for token in _TOKEN.finditer(line.text):
        number, counted = number + line.text.count("\n", counted, token.start()), token.start()
        if token["end"]:
            if words:
                yield words, token[0]
            words, after_option = [], False
        # Before the command, `>` ends a prompt.
        elif is_redirected and not after_option and PROGRAM.search(unquoted(token[0])):
            words = [Word(token[0], number)]
        elif not (is_redirected or token["redirect"]):
            words.append(Word(token[0], number))
            after_option = after_option or token[0].startswith("--")
        is_redirected = bool(token["redirect"])
    if words:
        yield words, ""


def _logical_lines(text: str) -> Iterator[Word]:
    """Yields each line with those that continue it: after a mark or an open quote, or by starting with an option."""
    pieces: list[str] = []
    first = last = 0
    continued = False
    plain = _TYPESET_DASH.sub("--", text.translate(_PLAIN_CHARACTERS))
    for number, line in enumerate(plain.split("\n"), 1):
        line = re.sub(r"\*\*(?=[$\w][^*]{0,20}(?<=fio) )(.*?)\*\*", r"`\1`", line.strip())
        if not line or line.startswith("```"):
            continue
        # `>` and `>>` are the prompts for a continued line, and the quoting of mail.
        rest = re.sub(r"^(?:[> ]+|More\? *)(?=-)", "", line)
        is_open = len(pieces) < _MAX_VALUE_LINES and _OPEN_VALUE.match("".join(pieces))
        if pieces and (continued or is_open or re.match(r"--?[a-z]", rest)):
            pieces.append("\n" * (number - last) + _without_comment(_CONTINUED.sub("", rest), is_first=False))
        else:
            if pieces:
                yield Word("".join(pieces), first)
            pieces, first = [_without_comment(_CONTINUED.sub("", line), is_first=True)], number
        continued, last = bool(_CONTINUED.search(line)), number
    if pieces:
        yield Word("".join(pieces), first)


def _without_comment(line: str, is_first: bool) -> str:
    """Returns a line up to its comment. A `#` that starts the line, or comes before its only fio, may be a prompt."""
    for token in _TOKEN.finditer(line):
        if token[0].startswith("#") and not (is_first and token.start() == 0):
            before, after = line[: token.start()], line[token.start() :]
            is_prompt = is_first and "=" not in before and _FIO.search(after) and not re.search(r"fio +[^ ]", before)
            return line if is_prompt else before
    return line
