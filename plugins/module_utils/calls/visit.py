"""What the module `_visit` does for a step that looks at the node."""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING

from ..entry import answer
from ..host.commands import run
from ..host.root import Root
from ..run import visit

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


def main(module: AnsibleModule) -> None:
    root = Root().live(run)
    visited = visit.Visited(root, partial(visit.status_within, root, run), partial(visit.fault_of_etcd, root, run))
    answer(module, partial(visited.answer, module.params["step"], json.loads(module.params["given"] or "{}")))
