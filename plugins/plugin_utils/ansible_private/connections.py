"""The state that Ansible keeps in a connection."""

from __future__ import annotations

import contextlib
from typing import Any

from ansible.errors import AnsibleError


def start_anew(connection: Any) -> None:
    """Drop a connection to a host that reboots, and forget its folder for temporary files, which a boot may empty."""
    connection._shell.tmpdir = None
    with contextlib.suppress(AnsibleError):
        connection.reset()
