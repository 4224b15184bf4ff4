"""The examples of variables in the manual, and the plans that it shows for them."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from .support import CHECKOUT

_FOR_CONTRIBUTORS = ("architecture.md", "contributing.md")


class Example(NamedTuple):
    place: str
    """Its page, and its line there."""
    content: Any
    """Variables, or a list of tasks."""
    plan: list[str]
    """The lines of a plan that the page shows below it. "…" stands for any text."""


class _Loader(yaml.SafeLoader):
    """Reads Ansible's tag `!unsafe` too."""


_Loader.add_constructor("!unsafe", _Loader.construct_scalar)


def _examples_of(page: Path) -> list[Example]:
    text, examples = page.read_text(), []
    for block in re.finditer(r"(?ms)^ *```(\w+)\n(.*?)^ *```", text):
        body = textwrap.dedent(block[2])
        if block[1] == "yaml":
            line = text.count("\n", 0, block.start()) + 1
            examples.append(Example(f"{page.name}:{line}", yaml.load(body, _Loader), []))
        elif "→" in body:
            examples[-1].plan.extend(line.strip() for line in body.splitlines() if not line.startswith("$ "))
    return examples


EXAMPLES = [
    example
    for page in (CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md")))
    if page.name not in _FOR_CONTRIBUTORS
    for example in _examples_of(page)
]
