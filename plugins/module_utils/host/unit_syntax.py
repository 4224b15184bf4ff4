"""How systemd splits, quotes and expands text. A test on a lab node compares this with systemd itself."""

from __future__ import annotations

import codecs
import os
import re
from typing import Iterator, Mapping

_QUOTED = r"""'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?"""
_WORD = re.compile(rf"""(?:{_QUOTED}|\\.|[^\s'"\\])+""", re.DOTALL | re.ASCII)
_PIECE = re.compile(r"""'((?:[^'\\]|\\.)*)'?|"((?:[^"\\]|\\.)*)"?|((?:\\.|[^'"\\])+)""", re.DOTALL)
_C_ESCAPE = re.compile(r"""\\([abfnrtvs\\"']|x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4})""")
# In an environment file, a quote counts only at the start of a value, or right after another quoted piece.
_FILE_PIECE = re.compile(r"""[ \t]*(?:'([^']*)'?|"((?:[^"\\]|\\.)*)"?)""", re.DOTALL)
_FILE_LINE = re.compile(
    rf"^[ \t]*(?P<name>[^#;=\s][^=\n]*)=(?P<quoted>(?:{_FILE_PIECE.pattern})*)[ \t]*(?P<bare>(?:[^\\\r\n]|\\.)*)",
    re.DOTALL | re.MULTILINE,
)


def words(text: str) -> list[str]:
    """Split the value of `ExecStart` or `Environment`."""
    return ["".join(_C_ESCAPE.sub(_unescaped, piece) for piece in word) for word in _pieces_of_words(text)]


def expanded(command: list[str], environment: Mapping[str, str]) -> list[str]:
    """Replace the variables in a command as systemd does.

    $NAME on its own becomes any number of words, and ${NAME} stays within its word.
    """
    result: list[str] = []
    for word in command:
        if re.fullmatch(r"\$\w+", word):
            value = environment.get(word[1:], "")
            result += [_without_backslashes("".join(pieces)) for pieces in _pieces_of_words(value)]
        else:
            result.append(re.sub(r"\$\$|\$\{(\w+)\}", lambda m: environment.get(m[1], "") if m[1] else "$", word))
    return result


def with_specifiers(text: str, specifiers: Mapping[str, str]) -> str:
    return re.sub("%(.)", lambda match: specifiers.get(match[1], match[0]), text)


def environment_file(text: str) -> dict[str, str]:
    variables = {}
    for line in _FILE_LINE.finditer(text):
        quoted = [
            single or re.sub(r'\\\n|\\(["\\`$])', r"\1", double)
            for single, double in _FILE_PIECE.findall(line["quoted"])
        ]
        bare = re.sub(r"\\[\r\n]|\\(.)|[ \t]+\Z", r"\1", line["bare"])
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*\s*", line["name"]):
            variables[line["name"].strip()] = "".join(quoted) + bare
    return variables


def assignments(unit_text: str) -> Iterator[tuple[str, str]]:
    lines = (line.strip() for line in unit_text.splitlines())
    joined = "\n".join(line for line in lines if not line.startswith(("#", ";"))).replace("\\\n", " ")
    for line in joined.splitlines():
        key, found, value = line.partition("=")
        if found:
            yield key.strip(), value.strip()


def escaped(path: str) -> str:
    """Return the name that systemd gives the unit of a path, without its ending."""
    text = re.sub(rb"^\.|[^A-Za-z0-9:_./]", lambda match: b"\\x%02x" % match[0][0], os.fsencode(path.strip("/")))
    return text.decode().replace("/", "-")


def command_line(*command: str) -> str:
    """Return an Exec line in which no word is split or expanded."""
    plain = r"[\w/=.,:+-]+"
    return " ".join(word if re.fullmatch(plain, word) else quote(word).replace("$", "$$") for word in command)


def quote(text: str) -> str:
    """Return `text` as one word of a unit file, with no specifier or escape in it taking effect."""
    for special, replacement in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n")):
        text = text.replace(special, replacement)
    return f'"{text}"'


def _pieces_of_words(text: str) -> list[list[str]]:
    """Split a text into words, and each word into its quoted and unquoted pieces.

    The quotes are gone from each piece, and its backslashes are still there.
    """
    return [["".join(groups) for groups in _PIECE.findall(word)] for word in _WORD.findall(text)]


def _unescaped(match: re.Match[str]) -> str:
    return " " if match[1] == "s" else codecs.decode(match[0], "unicode_escape")


def _without_backslashes(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
