"""The node's side of the roles, run with no Ansible in between. That is faster, and takes faults."""

from __future__ import annotations

import io
import json
import shlex
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from plugins.module_utils.resources.kubelet_fields import DROP_IN
from plugins.plugin_utils import archive
from plugins.plugin_utils.inputs.request import Request
from plugins.plugin_utils.inputs.variables import Variables

from .node import VERIFY_TIMEOUT, Node


class Direct:
    def __init__(self, node: Node) -> None:
        self._node = node

    def install(self) -> None:
        """Put the checkout's code on the node, unless it is there."""
        node = self._node
        if "change" in node.run("ls /opt").split():
            return
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as files:
            files.write(Path(__file__).with_name("guest") / "change.py", "__main__.py")
            for path, content in archive.NODE_FILES.items():
                files.writestr(path, content)
        with tempfile.NamedTemporaryFile() as stream:
            Path(stream.name).write_bytes(packed.getvalue())
            node.copy(Path(stream.name), "/opt/change.zip")
        node.run("python3 -m zipfile -e /opt/change.zip /opt/change")

    def command(self, given: dict[str, object], *fault: object) -> str:
        """Return the command line of a change. With `nfd_worker_state`, a worker that is installed is a part too."""
        return self._command(given, fault, self.change(given, "check").get("needs", {}))

    def _command(self, given: dict[str, object], fault: tuple[object, ...], needs: dict[str, object]) -> str:
        roles = [
            "node_boot",
            "node_tuning",
            "kubelet",
            "swap",
            "node_runtime",
            "image_pulls",
            *(["nfd_worker"] if "nfd_worker_state" in given else []),
        ]
        variables = Variables({"kubelet_verify_timeout": VERIFY_TIMEOUT, **given}.get, names=given)
        request = Request(variables, roles, reboots="all" if given.get("kubenode_reboot_all") else "")
        supplies = request.supplies({DROP_IN: dict.fromkeys(request.parts["kubelet"]["settings"]), **needs})
        options = {**request.module_options(), "supplies": supplies}
        self._node.write("/run/request.json", json.dumps(options))
        return shlex.join(["python3", "/opt/change", "/run/request.json", *map(str, fault)])

    def keep(self, given: dict[str, object]) -> Any:
        """Make a change that has to succeed."""
        answer = self.change(given)
        assert "error" not in answer, answer["error"]
        return answer

    def fail(self, given: dict[str, object], *fault: object) -> str:
        """Return the error of a change that has to fail."""
        answer = self.change(given, *fault)
        assert "error" in answer, answer
        return str(answer["error"])

    def change(self, given: dict[str, object], *fault: object) -> Any:
        """Return the node's answer, once it has been given all that it asks the controller for."""
        needs: dict[str, object] = {}
        while True:
            answer = json.loads(self._node.run(self._command(given, fault, needs)))
            if not answer.get("needs") or fault == ("check",):
                return answer
            assert needs | answer["needs"] != needs, f"The node asks again for {answer['needs']}."
            needs |= answer["needs"]
