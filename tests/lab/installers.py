"""Lay a joined lab node out as other installers do.

The kubelet is always the real one. For k3s and RKE2, `guest/rancher.py` stands in for the program around it.
"""

from __future__ import annotations

import base64
import json
from pathlib import Path

import yaml

from plugins.plugin_utils import archive

from .joining import KUBELET_CONFIG
from .node import Node
from .root_folder import KUBESPRAY_CONFIG

_CLEAR = """
systemctl stop kubelet k3s-agent rke2-agent 2>/dev/null
cd /etc/systemd/system; rm -rf kubelet.service* k3s* rke2* */kubelet.service */k3s* */rke2* swap.target
rm -rf /usr/lib/systemd/system/kubelet.service* /etc/kubernetes/kubelet.env /var/lib/rancher /etc/rancher /opt/stand-in
"""
_LAUNCHER = """#!/bin/bash
[ "$1" = --version ] && exec echo "{name} version v$(kubelet --version | cut -dv -f2)+{name}1 (lab)"
export STAND_IN={name} PYTHONHOME=/usr PYTHONPATH=/opt/stand-in/yaml.zip
exec -a "/usr/local/bin/{name} agent" /opt/stand-in/{name}-agent < /opt/stand-in/rancher.py
"""
_RANCHER_FIELDS = {
    "failSwapOn": False,
    "serializeImagePulls": False,
    "containerRuntimeEndpoint": "unix:///run/k3s/containerd/containerd.sock",
}
# Each uses the ways of writing its settings that are the hardest to follow.
_RANCHER_SETTINGS = {
    "k3s": {"log": "/var/log/k3s.log", "kubelet-arg": ["node-labels+=a=b"]},
    "rke2": {"data-dir": "/var/lib/rancher/other", "kubelet-arg": ["node-labels+=a=b", "log-file-max-size=20"]},
}


def rancher_config(layout: str) -> str:
    return f"/etc/rancher/{layout}/own.yaml"


def clear(node: Node) -> None:
    """Remove the installer's units and files, and keep the node's credentials."""
    node.run(_CLEAR)


def install(node: Node, layout: str) -> None:
    clear(node)
    flags, unit = f"--hostname-override={node.name} --node-ip={node.address}", "kubelet"
    credentials = "--kubeconfig=/etc/kubernetes/kubelet.conf"
    if layout == "kubespray":
        write_kubespray_config(node, {})
        node.write(
            "/etc/kubernetes/kubelet.env", f'KUBELET_ARGS="--config={KUBESPRAY_CONFIG} \\\n{credentials} {flags}"\n'
        )
        node.run("ln -sf /usr/bin/kubelet /usr/local/bin/kubelet; ln -s /dev/null /etc/systemd/system/swap.target")
        start = "/usr/local/bin/kubelet \\\n\t$KUBELET_API_SERVER \\\n\t$KUBELET_PORT \\\n\t$KUBELET_ARGS"
        start += "\nEnvironmentFile=-/etc/kubernetes/kubelet.env"
    elif layout == "systemd":
        start = f"/usr/bin/kubelet --config /var/lib/kubelet/config.yaml \\\n  {credentials} {flags} --node-labels=a=b"
    else:
        _install_stand_in(node, layout, flags.replace("--", "").split())
        node.run("systemctl disable --now containerd")
        start = f"/usr/local/bin/{layout} agent\nEnvironmentFile=-/etc/default/%N\nKillMode=process\nDelegate=yes"
        unit = f"{layout}-agent"
    text = f"[Service]\nExecStart={start}\nRestart=always\nRestartSec=10\n[Install]\nWantedBy=multi-user.target\n"
    node.write(f"/etc/systemd/system/{unit}.service", text)
    node.run(f"systemctl daemon-reload; systemctl enable --now {unit}")
    node.wait_for_kubelet()


def _install_stand_in(node: Node, layout: str, arguments: list[str]) -> None:
    files = {
        f"/usr/local/bin/{layout}": _LAUNCHER.format(name=layout),
        "/opt/stand-in/rancher.py": (Path(__file__).with_name("guest") / "rancher.py").read_text(),
        "/opt/stand-in/defaults": json.dumps({**KUBELET_CONFIG, **_RANCHER_FIELDS}),
        f"/etc/default/{layout}-agent": f"{layout.upper()}_CONFIG_FILE={rancher_config(layout)}\n",
        rancher_config(layout): yaml.safe_dump(_RANCHER_SETTINGS[layout]),
        f"{rancher_config(layout)}.d/node.yaml": yaml.safe_dump({"kubelet-arg+": arguments}),
    }
    for path, text in files.items():
        node.write(path, text)
    node.run(
        f"cd /opt/stand-in; base64 --decode > yaml.zip; ln -L /usr/bin/python3 {layout}-agent;"
        f"ln /usr/bin/kubelet embedded; chmod +x /usr/local/bin/{layout}",
        base64.b64encode(archive.start_program()).decode(),  # It holds PyYAML.
    )


def write_kubespray_config(node: Node, variables: dict[str, object]) -> None:
    fields = {
        "failSwapOn": variables.get("kubelet_fail_swap_on", True),
        "maxParallelImagePulls": variables.get("kubelet_max_parallel_image_pulls", 1),
    }
    if not fields["failSwapOn"]:
        fields["memorySwap"] = {"swapBehavior": variables.get("kubelet_swap_behavior", "LimitedSwap")}
    node.write(KUBESPRAY_CONFIG, yaml.safe_dump({**KUBELET_CONFIG, **fields}))


def settings(node: Node) -> tuple[object, ...]:
    """Return the running kubelet's values of the fields that both we and an installer may set."""
    config = node.configz()
    return config.get("maxParallelImagePulls"), config["serializeImagePulls"], config["memorySwap"].get("swapBehavior")
