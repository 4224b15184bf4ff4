"""What the module `_visit` does for a step that only reads or writes a note."""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING

from ..entry import answer
from ..host.commands import run
from ..host.root import Root
from ..run.bookkeeping import STEPS

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


def main(module: AnsibleModule) -> None:
    given = json.loads(module.params["given"] or "{}")
    answer(module, partial(STEPS[module.params["step"]], Root().live(run), **given))
