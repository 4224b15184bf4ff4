"""The part that docs/architecture.md adds, made by following that page."""

from __future__ import annotations

import re
import shutil
import textwrap
from pathlib import Path

VARIABLES = {"pod_limits_processes": 4096, "pod_limits_node_processes": 100000}


def with_example_part(installed: Path, collections: Path) -> Path:
    """Copy an installed collection, and add the part to the copy."""
    shutil.copytree(installed, collections)
    top = collections / "ansible_collections/kubenode/provision"
    steps = (top / "docs/architecture.md").read_text().partition("## Adding")[2]
    for path, text in re.findall(r"(?ms)^\d\. [^\n]*`([\w/]+/[\w.]+)`.*?```\w+\n(.*?)   ```", steps):
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(textwrap.dedent(text))
    catalog = top / "plugins/module_utils/run/catalog.py"
    text = catalog.read_text().replace("from ..parts import (", "from ..parts import (pod_limits, ")
    catalog.write_text(text.replace("Part] = {", 'Part] = {"pod_limits": pod_limits.PART,'))
    return collections
