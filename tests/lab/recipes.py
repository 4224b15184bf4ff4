"""The variables of the manual's recipes, and what its other pages have to be copied."""

from __future__ import annotations

import re
from typing import Any

import yaml

from .support import CHECKOUT

_PAGE = (CHECKOUT / "docs/recipes.md").read_text()
RECIPES: dict[str, dict[str, Any]] = {
    title: yaml.safe_load(block) for title, block in re.findall(r"(?s)\n## ([^\n]*)\n.*?```yaml\n(.*?)```", _PAGE)
}
POOLS: dict[str, str] = dict(
    re.findall(r"(?s)```yaml\n# group_vars/(\w+)\.yml\n(.*?)```", (CHECKOUT / "docs/adopting.md").read_text())
)
"""The text of each file in group_vars on the page "Adopting a fleet"."""
TASKS: dict[str, str] = dict(
    re.findall(r"(?s)```yaml\n# (\w+)\.yml\n(.*?)```", (CHECKOUT / "docs/maintain.md").read_text())
)
"""The text of each file of tasks on the page on `maintain`."""
