"""The variables of the manual's recipes."""

from __future__ import annotations

import re
from typing import Any

import yaml

from .support import CHECKOUT

_PAGE = (CHECKOUT / "docs/recipes.md").read_text()
RECIPES: dict[str, dict[str, Any]] = {
    title: yaml.safe_load(block) for title, block in re.findall(r"(?s)\n## ([^\n]*)\n.*?```yaml\n(.*?)```", _PAGE)
}
