"""The node's side of the roles kubelet and swap, run with no Ansible in between. That is faster, and takes faults."""

from __future__ import annotations

import io
import json
import shlex
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from plugins.plugin_utils import archive, role_requests
from plugins.plugin_utils.variables import Variables

from .node import Node
from .support import CHECKOUT


class Direct:
    def __init__(self, node: Node) -> None:
        self._node = node
        packed, source = io.BytesIO(archive.libraries()), CHECKOUT / "plugins/module_utils"
        with zipfile.ZipFile(packed, "a") as files:
            files.write(Path(__file__).with_name("guest") / "change.py", "__main__.py")
            for path in source.glob("*/*.py"):
                files.write(path, f"kubenode/{path.relative_to(source)}")
        with tempfile.NamedTemporaryFile() as stream:
            Path(stream.name).write_bytes(packed.getvalue())
            node.copy(Path(stream.name), "/opt/change.zip")
        node.run("python3 -m zipfile -e /opt/change.zip /opt/change")

    def command(self, given: dict[str, object], *fault: object) -> str:
        request = role_requests.node_change(Variables(given.get), ("kubelet", "swap"), planning=False)
        return shlex.join(["python3", "/opt/change", json.dumps(request), *map(str, fault)])

    def change(self, given: dict[str, object], *fault: object) -> Any:
        return json.loads(self._node.run(self.command(given, *fault)))
