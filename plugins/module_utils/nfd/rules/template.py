"""The part of Go's template language that NFD's rules use. Any other part is refused by name.

Parsing turns each piece into a function of the scope, so rendering is only calling them.
"""

from __future__ import annotations

import json
import re
from collections import ChainMap
from typing import Any, Callable, Iterator, MutableMapping, NamedTuple

from ...host.errors import ProvisionError, quoted
from .shapes import MAX_OUTPUT
from .template_functions import FUNCTIONS

MAX_SIZE = 65536
_MAX_STEPS = 1 << 18
_MAX_DEPTH = 20
_STRING = r'"(?:[^"\\\n]|\\.)*"|`[^`]*`'
_ACTION = re.compile(rf"\{{\{{(-\s)?(/\*.*?\*/|(?:{_STRING}|[^\"`])*?)(\s-)?\}}\}}", re.DOTALL)
_FIELDS = r"(?:\.[A-Za-z_][A-Za-z0-9_]*)"
_VARIABLE = r"\$\w*"
_TOKEN = re.compile(rf"{_STRING}|(?:{_VARIABLE}|\)){_FIELDS}*(?!\w)|{_FIELDS}+|:?=|[(|,]|[^\s()|]+")
_LOGIC = ("and", "or")


class _Scope(NamedTuple):
    dot: Any
    variables: ChainMap[str, Any]
    """Each block adds a map of its own, and `$` is in the last."""
    output: list[str]
    spend: Callable[[int], None]


_Value = Callable[[_Scope], Any]


class Template:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_SIZE:
            raise ProvisionError(
                f"The template has {len(text)} characters, and the limit is {MAX_SIZE}. Split the rule."
            )
        self._body, ending = _block(_pieces(text), 0)
        if ending:
            raise ProvisionError(f"The template has a {{{{ {ending[0]} }}}} that belongs to nothing. Remove it.")

    def render(self, data: object) -> dict[str, str]:
        """Return the `name=value` lines that the template gives."""
        steps = size = 0

        def spend(characters: int) -> None:
            nonlocal steps, size
            steps = steps + 1
            size = size + characters
            if steps > _MAX_STEPS or size > MAX_OUTPUT:
                raise ProvisionError(
                    f"The template gives over {MAX_OUTPUT} characters or takes over {_MAX_STEPS} steps."
                )

        scope = _Scope(data, ChainMap({"$": data}), [], spend)
        self._body(scope)
        pairs = {}
        for line in filter(None, map(str.strip, "".join(scope.output).split("\n"))):
            name, found, value = line.partition("=")
            if not found:
                raise ProvisionError(f"The template gave the line {quoted(line)}. Make it name=value.")
            pairs[name] = value
        return pairs


def _pieces(text: str) -> Iterator[str | list[str]]:
    """Yield plain text, and each action as its tokens."""
    at = 0
    trim = False
    while True:
        start = text.find("{{", at)
        plain = text[at:] if start < 0 else text[at:start]
        plain = plain.lstrip(" \t\r\n") if trim else plain
        if start < 0:
            yield plain
            return
        action = _ACTION.match(text, start)
        if not action:
            raise ProvisionError(f"The template does not close {quoted(text[start:])}. Add }}}}.")
        yield plain.rstrip(" \t\r\n") if action[1] else plain
        if not action[2].startswith("/*"):
            yield _TOKEN.findall(action[2])
        at = action.end()
        trim = bool(action[3])


def _block(pieces: Iterator[str | list[str]], depth: int) -> tuple[_Value, list[str]]:
    """Parse up to an `else` or `end`, and return that action too."""
    parts: list[_Value] = []
    ending: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            parts.append(_printing(_constant(piece)))
        elif piece[:1] in (["else"], ["end"]):
            ending = piece
            break
        elif piece[:1] in (["if"], ["range"], ["with"]):
            parts.append(_control(piece, pieces, depth + 1))
        elif piece[1:2] in ([":="], ["="]):
            parts.append(_assignment(piece))
        else:
            parts.append(_printing(_whole_pipeline(piece)))
    return lambda scope: [part(scope) for part in parts], ending


def _control(action: list[str], pieces: Iterator[str | list[str]], depth: int) -> _Value:
    _check_depth(depth)
    keyword = action[0]
    names, rest = _declared(action[1:], 2 if keyword == "range" else 1)
    subject = _whole_pipeline(rest)
    body, ending = _block(pieces, depth)
    otherwise = _constant(None)
    if keyword == "if" and ending[:2] == ["else", "if"]:
        otherwise = _control(ending[1:], pieces, depth + 1)
        ending = ["end"]
    elif ending == ["else"]:
        otherwise, ending = _block(pieces, depth)
    if ending != ["end"]:
        raise ProvisionError(f"The template's {{{{ {keyword} }}}} has no plain {{{{ end }}}}. Add one.")

    def run(scope: _Scope) -> None:
        value = subject(scope)
        if keyword == "range" and not isinstance(value, (list, dict, type(None))):
            raise ProvisionError(f"The template cannot range over {quoted(value)}.")
        if not value:
            otherwise(_inside(scope, scope.dot, dict.fromkeys(names, value)))
        elif keyword == "range":
            for key, item in enumerate(value) if isinstance(value, list) else sorted(value.items()):
                body(_inside(scope, item, dict(zip(reversed(names), (item, key)))))
        else:
            body(_inside(scope, value if keyword == "with" else scope.dot, dict.fromkeys(names, value)))

    return run


def _inside(scope: _Scope, dot: object, declared: dict[str, object]) -> _Scope:
    return scope._replace(dot=dot, variables=scope.variables.new_child(declared))


def _declared(tokens: list[str], maximum: int) -> tuple[list[str], list[str]]:
    """Split `$a, $b := rest` into the names and the rest."""
    if ":=" not in tokens:
        return [], tokens
    head = tokens[: tokens.index(":=")]
    names = head[::2]
    if (
        not 0 < len(names) <= maximum
        or set(head[1::2]) - {","}
        or not all(re.fullmatch(_VARIABLE, name) for name in names)
    ):
        raise ProvisionError(f"The template cannot declare {quoted(' '.join(head))}. Write it as in $name := 1.")
    return names, tokens[len(head) + 1 :]


def _assignment(action: list[str]) -> _Value:
    (name,), rest = _declared([action[0], ":=", *action[2:]], 1)
    value = _whole_pipeline(rest)

    def run(scope: _Scope) -> None:
        scope.spend(0)
        (scope.variables if action[1] == ":=" else _holder(scope, name))[name] = value(scope)

    return run


def _holder(scope: _Scope, name: str) -> MutableMapping[str, Any]:
    for holder in scope.variables.maps:
        if name in holder:
            return holder
    raise ProvisionError(f"The template uses {name}, which is not declared there. Declare it with :=.")


def _printing(value: _Value) -> _Value:
    def run(scope: _Scope) -> None:
        found = value(scope)
        if not isinstance(found, (str, int)):
            raise ProvisionError(f"The template prints {quoted(found)}, which is no text or number.")
        scope.output.append(found if isinstance(found, str) else str(found).lower())
        scope.spend(len(scope.output[-1]))

    return run


def _whole_pipeline(action: list[str]) -> _Value:
    tokens = action[::-1]
    value = _pipeline(tokens, 0)
    if tokens:
        raise ProvisionError("The template has a ) too many. Remove it.")
    return value


def _pipeline(tokens: list[str], depth: int) -> _Value:
    """Consume `tokens`, which are in reverse. A pipe hands its value on as the last argument."""
    value = _command(tokens, depth, [])
    while tokens[-1:] == ["|"]:
        tokens.pop()
        depth += 1
        value = _command(tokens, depth, [value])
    return value


def _command(tokens: list[str], depth: int, piped: list[_Value]) -> _Value:
    _check_depth(depth)
    name = tokens.pop() if tokens and (tokens[-1] in FUNCTIONS or tokens[-1] in _LOGIC) else None
    arguments = []
    while tokens and tokens[-1][0] not in "|)":
        arguments.append(_operand(tokens, depth))
    if name:
        return _call(name, arguments + piped)
    if len(arguments) != 1 or piped:
        raise ProvisionError("The template has an action that is neither one value nor a function call. Split it up.")
    return arguments[0]


def _operand(tokens: list[str], depth: int) -> _Value:
    token = tokens.pop()
    if token == "(":
        inner = _pipeline(tokens, depth + 1)
        if not tokens:
            raise ProvisionError("The template does not close a (. Add ).")
        return _fields(inner, tokens.pop()[1:])
    if re.fullmatch(rf"\.|{_FIELDS}+", token):
        return _fields(lambda scope: scope.dot, token)
    if re.fullmatch(rf"{_VARIABLE}{_FIELDS}*", token):
        name = token.partition(".")[0]
        return _fields(lambda scope: _holder(scope, name)[name], token[len(name) :])
    if token == "list":
        return lambda scope: []
    if re.fullmatch(r"`[^`]*`", token):
        return _constant(token[1:-1])
    if re.fullmatch(r'true|false|-?(?:0|[1-9][0-9]{0,17})|"(?:[^"\\\x00-\x1f]|\\["\\nt])*"', token):
        return _constant(json.loads(token))
    raise ProvisionError(
        f"The template uses {quoted(token)}, which is not supported. Use fields, variables, range, if, with, else, "
        f"pipes, and the functions {', '.join(sorted([*FUNCTIONS, *_LOGIC]))}."
    )


def _fields(base: _Value, path: str) -> _Value:
    names = [name for name in path.split(".") if name]

    def get(scope: _Scope) -> Any:
        value = base(scope)
        for name in names:
            if not isinstance(value, dict) or name not in value:
                raise ProvisionError(f"The template reads {path}, but what the rule matched has no {name}.")
            value = value[name]
        return value

    return get


def _call(name: str, arguments: list[_Value]) -> _Value:
    def logic(scope: _Scope) -> Any:
        for argument in arguments:
            value = argument(scope)
            if bool(value) == (name == "or"):
                break
        return value

    def call(scope: _Scope) -> Any:
        try:
            value = FUNCTIONS[name](*(argument(scope) for argument in arguments))
        except TypeError as error:
            raise ProvisionError(f"The template's call of {name} failed: {error}.") from None
        scope.spend(len(value) if isinstance(value, str) else 0)
        return value

    if not arguments and name != "list":
        raise ProvisionError(f"The template calls {name} with no argument. Give it one.")
    return logic if name in _LOGIC else call


def _constant(value: object) -> _Value:
    return lambda dummy: value


def _check_depth(depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise ProvisionError(f"The template nests or pipes over {_MAX_DEPTH} deep. Split the rule.")
