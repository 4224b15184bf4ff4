"""Write the files of `capture` on the controller."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..module_utils.capture.item import Item
from ..module_utils.host.errors import ProvisionError, some
from ..plugin_utils.action import BaseAction, Result, shown
from ..plugin_utils.capture import files, placing
from ..plugin_utils.capture.placing import Place
from ..plugin_utils.capture.text import VaultVariables
from ..plugin_utils.inputs import unread_files
from ..plugin_utils.inputs.variables import plain
from ..plugin_utils.rollout import choice


class ActionModule(BaseAction):
    def act(self) -> Result:
        variables = self.variables()
        folder = Path(variables["kubenode_capture_dir"]).expanduser().absolute()
        variables.raise_problems()
        results = self._results()
        found = {host: [Item(*each) for each in json.loads(result["found"])] for host, result in results.items()}
        groups = self._nodes_of_groups(set(found))
        widest = next((Place("group", name) for name, nodes in groups.items() if nodes == groups["all"]), None)
        defined = {name for result in results.values() for name in result["defined"]}
        vault = VaultVariables()
        texts = files.texts(placing.placed(found, groups), widest, defined, vault)
        inventories = unread_files.folders(self.task_vars)
        try:
            new = files.new_among({files.path_of(each, folder, inventories): texts[each] for each in texts}, folder)
            files.write({} if self._task.check_mode else new)
        except OSError as error:
            return {"failed": True, "msg": f"Cannot write in {folder}: {error.strerror}. Fix kubenode_capture_dir."}
        names = some(str(path.relative_to(folder)) for path in new)
        lines = [f"Nodes: {len(found)}. New files in {folder}: {names or 'none'}."]
        lines += [f"Put {name} in your vault. Its value is that of {place}." for name, place in vault.places.items()]
        return {**shown(lines, is_plain=True), "changed": bool(new)}

    def _results(self) -> dict[str, dict[str, Any]]:
        """Return each host's result, and refuse to go on without one: its groups could then get no value."""
        hostvars, hosts = self.task_vars["hostvars"], self.task_vars["ansible_play_hosts_all"]
        results = {str(host): plain(hostvars[host].get("__kubenode_capture", {})) for host in hosts}
        faults = [_fault(host, result) for host, result in results.items() if "found" not in result]
        if faults:
            listed = some(faults, "\n")
            raise ProvisionError(f"These hosts were not read:\n{listed}\nFix them, or leave them out with --limit.")
        return results

    def _nodes_of_groups(self, read: set[str]) -> dict[str, set[str]]:
        """Return the nodes of each group, read or not. Those with the fewest other hosts come first."""
        groups = plain(self.task_vars["groups"])
        is_node = choice.Choice(groups, lambda pattern: ()).is_node
        nodes = {
            name: {host for host in hosts if host in read or is_node(host, None)} for name, hosts in groups.items()
        }
        order = sorted(
            nodes.keys() - {"ungrouped"}, key=lambda name: (len(groups[name]) - len(nodes[name]), name != "all", name)
        )
        return {name: nodes[name] for name in order}


def _fault(host: str, result: dict[str, Any]) -> str:
    said = str(result.get("msg", "No answer.")).strip()
    return f"{host}: {said.removeprefix(f'{host}: ').removesuffix(' Nothing was changed.')}"
