"""The network plugins that the runtime calls for a new pod."""

from __future__ import annotations

import re

from ..host.root import Root
from . import dumped, tables
from .settings import Runtime

_USUAL = "/etc/cni/net.d"


def plugins(root: Root, runtime: Runtime | None) -> dict[str, str]:
    """Map the type of each plugin to the config that names it. A node with no pod network yet has none.

    The runtime reads only the first config, but Multus hands over to the others.
    """
    values = runtime.values if runtime and runtime.is_containerd else {}
    folder = (dumped.text_at(values, *tables.runtime(values), "cni", "conf_dir") if values else "") or _USUAL
    files = [f"{folder}/{name}" for name in root.names(folder) if name.endswith((".conf", ".conflist", ".json"))]
    return {
        kind: file
        for file in reversed(files)
        for kind in re.findall(r'"type"\s*:\s*"([^"]+)"', root.read_optional(file) or "")
    }
