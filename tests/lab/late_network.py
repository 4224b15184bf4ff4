"""A network plugin that fails each new pod until its daemon is up, as Flannel's does. Its config outlasts a boot."""

from __future__ import annotations

from .joining import CNI_CONFIG
from .node import Node

REASON = "open /run/late/subnet.env: no such file or directory"
_PLUGIN = f"""#!/bin/sh
if [ "$CNI_COMMAND" = ADD ] && ! [ -e /run/late/subnet.env ]; then
    echo '{{"cniVersion": "0.4.0", "code": 999, "msg": "{REASON}"}}'
    exit 1
fi
exec /usr/lib/cni/bridge
"""
_DAEMON = """[Unit]
After=kubelet.service

[Service]
ExecStart=sh -ec 'sleep {seconds}; mkdir -p /run/late; touch /run/late/subnet.env'

[Install]
WantedBy=multi-user.target
"""


def install(node: Node, seconds: int) -> None:
    """Put it in place, working. After each boot, its daemon comes so many seconds later than the kubelet."""
    node.write("/usr/lib/cni/late", _PLUGIN)
    node.write("/run/late/subnet.env", "")
    node.write("/etc/systemd/system/late.service", _DAEMON.format(seconds=seconds))
    node.run(f"""chmod +x /usr/lib/cni/late; sed -i 's/"type": "bridge"/"type": "late"/' {CNI_CONFIG}""")
    node.run("systemctl enable late")
