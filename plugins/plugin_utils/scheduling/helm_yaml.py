"""YAML with the meanings that Helm and kubectl give to plain words.

To them y is true, 1e3 and 0o14 are numbers, and =, 12:30 and 2030-01-31 are text. PyYAML differs on each.
"""

from __future__ import annotations

import re
from typing import Any, ClassVar

import yaml

from ...module_utils.host.errors import ProvisionError
from . import limits

_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_WORDS = {
    "null": "~|null|Null|NULL|",
    "bool": f"{_TRUE}|n|N|no|No|NO|false|False|FALSE|off|Off|OFF",
    "merge": "<<",
    "int": "[-+]?(0[xX][0-9a-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|0[0-7_]*|[1-9][0-9_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?",
}


class HelmLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{words})$")) for tag, words in _WORDS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Build a mapping whose keys are all text, since the API takes JSON."""
        pairs = super().construct_mapping(node, deep).items()
        return {key if isinstance(key, str) else str(key).lower(): value for key, value in pairs}


class Dumper(yaml.SafeDumper):
    yaml_implicit_resolvers = HelmLoader.yaml_implicit_resolvers


def _integer(loader: HelmLoader, node: yaml.ScalarNode) -> int:
    digits = node.value.replace("_", "")
    return int(digits, 8 if digits.lstrip("+-").isdecimal() and digits.lstrip("+-")[0] == "0" else 0)


def _number(loader: HelmLoader, node: yaml.ScalarNode) -> float | str:
    """Read a YAML float, as an int if it is whole.

    1e3 may stand where the API wants a whole number. What no float can hold, such as the hash 8e9999, is text.
    """
    number = float(node.value.replace("_", ""))
    if abs(number) == float("inf"):
        return str(node.value)
    return int(number) if number.is_integer() else number


HelmLoader.add_constructor("tag:yaml.org,2002:bool", lambda loader, node: node.value in _TRUE.split("|"))
HelmLoader.add_constructor("tag:yaml.org,2002:int", _integer)
HelmLoader.add_constructor("tag:yaml.org,2002:float", _number)


def split(stream: str) -> list[str]:
    return re.split(r"(?m)^(?=---(?:\s|$))", stream.removeprefix("\ufeff"))


def parse(texts: list[str]) -> tuple[list[Any], list[Any]]:
    """Return the syntax tree and the value of each document. An empty one gives None."""
    trees, values = [], []
    line = 1
    for text in texts:
        try:
            trees.append(yaml.compose(text, HelmLoader))
            limits.check_tree(trees[-1], text)
            values.append(trees[-1] and HelmLoader("").construct_document(trees[-1]))
        except RecursionError:
            raise ProvisionError(limits.TOO_DEEP) from None
        except (yaml.YAMLError, ValueError) as error:
            # The whole message would quote the text, which may be a Secret.
            line += getattr(getattr(error, "problem_mark", None), "line", 0)
            problem = getattr(error, "problem", "a character or a number cannot be read")
            raise ProvisionError(f"The manifests are not valid YAML at line {line}: {problem}.") from None
        line += text.count("\n")
    return trees, values


def load(stream: str) -> list[Any]:
    return [value for value in parse(split(stream))[1] if value is not None]
