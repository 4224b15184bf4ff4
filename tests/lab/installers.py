"""Lay a joined lab node out as other installers do.

The kubelet is always the real one. For k3s and RKE2, a script stands in for the program around it: it writes their
default drop-in, and starts the kubelet with their flags, under their process names.
"""

from __future__ import annotations

import json

import yaml

from .machine import KUBELET_CONFIG
from .node import Node

KUBESPRAY_CONFIG = "/etc/kubernetes/kubelet-config.yaml"
_CLEAR = """
systemctl stop kubelet k3s-agent rke2-agent 2>/dev/null
cd /etc/systemd/system; rm -rf kubelet.service* k3s* rke2* */kubelet.service */k3s* */rke2* swap.target
rm -rf /usr/lib/systemd/system/kubelet.service* /etc/kubernetes/kubelet.env /var/lib/rancher /etc/rancher
"""
_STAND_IN = """#!/bin/bash
[ "$1" = --version ] && exec echo "{name} version v$(kubelet --version | cut -dv -f2)+{name}1 (lab)"
agent=/var/lib/rancher/{name}/agent
mkdir -p $agent/etc/kubelet.conf.d $agent/logs
cp /etc/kubernetes/kubelet.conf $agent/kubelet.kubeconfig
echo '{defaults}' > $agent/etc/kubelet.conf.d/00-{name}-defaults.conf
set -- --config-dir=$agent/etc/kubelet.conf.d --kubeconfig=$agent/kubelet.kubeconfig {flags}
"""
_RUNS = {
    "k3s": 'ln -f /usr/bin/kubelet /opt/k3s-agent; exec -a "/usr/local/bin/k3s agent" /opt/k3s-agent "$@"\n',
    "rke2": 'while :; do kubelet "$@" >> $agent/logs/kubelet.log 2>&1; sleep 5; done\n',
}


def install(node: Node, layout: str) -> None:
    node.run(_CLEAR)
    flags, unit = f"--hostname-override={node.name} --node-ip=10.0.2.15", "kubelet"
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
        defaults = json.dumps({**KUBELET_CONFIG, "failSwapOn": False, "serializeImagePulls": False})
        node.write(
            f"/usr/local/bin/{layout}", _STAND_IN.format(name=layout, defaults=defaults, flags=flags) + _RUNS[layout]
        )
        node.run(f"chmod +x /usr/local/bin/{layout}")
        start, unit = f"/usr/local/bin/{layout} agent", f"{layout}-agent"
    text = f"[Service]\nExecStart={start}\nRestart=always\nRestartSec=10\n[Install]\nWantedBy=multi-user.target\n"
    node.write(f"/etc/systemd/system/{unit}.service", text)
    node.run(f"systemctl daemon-reload; systemctl enable --now {unit}")
    node.wait_for_kubelet()


def write_kubespray_config(node: Node, variables: dict[str, object]) -> None:
    fields = {
        "failSwapOn": variables.get("kubelet_fail_swap_on", True),
        "maxParallelImagePulls": variables.get("kubelet_max_parallel_image_pulls", 1),
    }
    if not fields["failSwapOn"]:
        fields["memorySwap"] = {"swapBehavior": variables.get("kubelet_swap_behavior", "LimitedSwap")}
    node.write(KUBESPRAY_CONFIG, yaml.safe_dump({**KUBELET_CONFIG, **fields}))
