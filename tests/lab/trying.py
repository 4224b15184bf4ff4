"""Try a folder of group variables on a lab node. `scripts/try-inventory` runs this in an installed collection."""

from __future__ import annotations

import json
import signal
import sys
import tempfile
from pathlib import Path

from . import cluster
from .collection import SITE, Ansible
from .support import CHECKOUT, LabError, step
from .systems import Need, with_no_compiler

_GROUPS = ("kube_node", "k8s_cluster")


def attempt(group_vars: Path, more_groups: list[str], folder: Path) -> None:
    (folder / "lab").mkdir()
    (folder / "group_vars").symlink_to(group_vars)
    ansible = Ansible(CHECKOUT.parents[2], folder)
    # The variables may set kernel arguments or huge pages.
    with cluster.running(folder / "lab", ["node1"], with_no_compiler([Need.BOOT_LOADER, Need.HUGE_PAGES])) as lab:
        (node,) = lab.nodes
        own = {"kubenode_kubeconfig": lab.kubeconfig, "kubenode_audit_dir": str(Path("kubenode-audit").absolute())}
        # Whatever the group variables say, the run must reach this node and no other.
        connection = {"ansible_connection": "ssh", "ansible_ssh_host": "127.0.0.1", "ansible_ssh_port": node.ssh_port}
        groups = {
            name: {"hosts": {node.name: connection | node.host_variables() | own}} for name in (*_GROUPS, *more_groups)
        }

        def play(title: str, playbook: str, may_change: bool = False) -> None:
            with step(title):
                outcome = ansible.run(playbook, json.dumps(groups))
            print(outcome.output)
            if outcome.code or (outcome.changed and not may_change):
                raise LabError(f"{title}: it has {'failed' if outcome.code else 'changed the node'}.")

        if not node.is_uml:
            with step("Writing GRUB's menu"):
                node.run("update-grub")
        play("The first run", SITE, may_change=True)
        play("The second run", SITE)
        with step("Rebooting"):
            node.reboot()
        play("The audit", "kubenode.provision.audit")


def main(arguments: list[str]) -> None:
    if not (arguments and Path(arguments[0]).is_dir()):
        sys.exit("Usage: try-inventory GROUP_VARS_FOLDER [GROUP...]")
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory(prefix="kubenode-") as scratch:
            attempt(Path(arguments[0]).absolute(), arguments[1:], Path(scratch))
    except LabError as error:
        sys.exit(str(error))
    print("The node took the variables, a second run changed nothing, and it passed the audit after a reboot.")


if __name__ == "__main__":
    main(sys.argv[1:])
