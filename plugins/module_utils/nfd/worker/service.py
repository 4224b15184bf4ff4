"""The worker's systemd unit, and what its process tells systemd."""

from __future__ import annotations

import hashlib
import os
import re
from functools import partial

from ...host.disk import Disk
from ...host.root import Root
from ...host.unit_syntax import quote
from ...host.units import HEADER

PROGRAM = "/usr/local/bin/kubenode-nfd-worker"
# As on Flatcar, where /usr is read-only.
_PROGRAM_BESIDE_USR = "/opt/bin/kubenode-nfd-worker"
_MARK = "KUBENODE_REVISION"
_UNIT_TEXT = """\
{header}
[Unit]
Description=Node Feature Discovery worker of kubenode.provision
After=network.target network-online.target
# So that labels which last one boot are withdrawn before the Node is Ready again.
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={interpreter} -I -S {program} run
# Tells a playbook run whether this process was started by the current unit.
Environment={mark}
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
SyslogIdentifier=kubenode-nfd-worker
Restart=always
RestartSec=1
WatchdogSec=120
StateDirectory=kubenode
{writable}
# It is root to read the kubelet's credentials, and can do little else. It may read and take a lease
# on label files that others own. ProtectProc=, ProcSubset= and ProtectKernelModules= would hide
# the kubelet, /proc/swaps and /lib/modules from it. Netlink tells it of new devices.
CapabilityBoundingSet=CAP_DAC_READ_SEARCH CAP_LEASE{override}
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=read-only
PrivateTmp=yes
PrivateDevices=yes
PrivateIPC=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelTunables=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
MemoryDenyWriteExecute=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallFilter=~@privileged @resources
SystemCallErrorNumber=EPERM
UMask=0077

[Install]
WantedBy=multi-user.target
"""


def program_path(root: Root) -> str:
    """Return where the program is, or belongs."""
    is_elsewhere = root.exists(_PROGRAM_BESIDE_USR) or Disk.of(root, os.path.dirname(PROGRAM)).is_read_only
    return _PROGRAM_BESIDE_USR if is_elsewhere else PROGRAM


def unit_text(interpreter: str, program: str, metrics_file: str, installed: str) -> str:
    """Return the unit, which changes with neither the program nor the config.

    It carries a mark that is new whenever the rest is. So the `installed` unit keeps its own while it is right.
    """
    fill = partial(
        _UNIT_TEXT.format,
        header=HEADER,
        interpreter=quote(interpreter),
        program=program,
        writable=f"ReadWritePaths={quote('-' + os.path.dirname(metrics_file))}\n" if metrics_file else "",
        # The folder of a textfile collector is seldom root's. Every other path stays read-only.
        override=" CAP_DAC_OVERRIDE" if metrics_file else "",
    )
    if fill(mark=mark_of(installed)) == installed:
        return installed
    return fill(mark=f"{_MARK}={digest(fill(mark='').encode())}")


def mark_of(unit: str) -> str:
    """Return the variable that a unit gives its process, with its value."""
    found = re.search(rf"^Environment=({_MARK}=\w+)$", unit, re.MULTILINE)
    return found[1] if found else _MARK


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def status(revision: str, config: str) -> str:
    """Return what `systemctl status` shows, which also tells a playbook run what this process has loaded."""
    return f"{status_of_program(revision)}config {digest(config.encode())}"


def status_of_program(revision: str) -> str:
    return f"Program {revision}, "
