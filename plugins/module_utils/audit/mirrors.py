"""The mirrors and logins that we have given containerd, and that no longer work."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Iterator

from ..host.errors import ProvisionError
from ..parts import image_pulls
from ..pulls.hosts_files import HostsFiles
from ..pulls.mirror import Mirror
from ..resources import registries
from ..resources.node import Node
from ..run import run_record, stored_specs
from ..run.catalog import NodeSpec
from ..runtime import hosts_folders
from ..runtime.settings import release_of
from .findings import Finding

_AT_ONCE = 8


def findings(node: Node, inventory: NodeSpec) -> Iterator[Finding]:
    """Ask what the node was last given. The inventory stands in for that on a node with no record of it."""
    root, running = node.root, node.runtime
    spec = stored_specs.read("image_pulls", run_record.load(root).asked.get("image_pulls"))
    spec = spec or (inventory.parts.get("image_pulls") if image_pulls.is_installed(root) else None)
    if not (spec and (spec.mirrors or spec.logins) and running and running.is_containerd):
        return
    mirrors = {each["url"]: Mirror(**each) for listed in spec.mirrors.values() for each in listed}
    folders = hosts_folders.read(running.values, lambda: release_of(node.run, running.program))
    files = HostsFiles(root, folders or [hosts_folders.USUAL], {}, (), ())
    unmirrored = spec.logins.keys() - {mirror.host for mirror in mirrors.values()}
    asked = [*mirrors.values(), *(registries.as_containerd_asks(files, host) for host in sorted(unmirrored))]

    def fault(mirror: Mirror) -> str:
        try:
            registries.ask(root, running, mirror, spec.logins)
        except ProvisionError as error:
            return str(error)
        return ""

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for problem in filter(None, pool.map(fault, asked)):
            yield Finding(
                "mirror", problem, "Fix it, or change `image_pulls_mirrors` or `image_pulls_logins` and run `site`."
            )
