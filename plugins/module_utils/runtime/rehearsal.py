"""Start a containerd on an empty state of its own, to tell a fault of a config from one of the node."""

from __future__ import annotations

import tempfile

from ..host import commands
from ..host.files import put
from . import dumped, tables
from .dumped import Dump, toml

_SECONDS = 30
_NRI_IS_OFF = ("plugins", "io.containerd.nri.v1.nri", "disable")


def complaint(program: str, values: Dump, parent_folder: str) -> str:
    """Return why containerd exits with these settings, or an empty text if it does not. The node's own must be down."""
    with tempfile.TemporaryDirectory(prefix="rehearsal-", dir=parent_folder) as scratch:
        socket = f"{scratch}/grpc"
        own: Dump = {
            ("root",): toml(f"{scratch}/root"),
            ("state",): toml(f"{scratch}/state"),
            ("grpc", "address"): toml(socket),
            ("ttrpc", "address"): toml(f"{socket}.ttrpc"),
            # The plugins of NRI would take it that every pod has gone.
            **({_NRI_IS_OFF: "true"} if _NRI_IS_OFF in values else {}),
        }
        whole = {key: value for key, value in tables.with_settings(values, own, socket).items() if key != ("imports",)}
        config = f"{scratch}/config.toml"
        put(config, dumped.as_text(whole).encode(), 0o600, durable=False)
        said = commands.try_daemon([program, "--config", config], scratch, _SECONDS)
    return said.strip().rpartition("\n")[2]
