"""The worker as a program and a systemd unit on the node."""

from __future__ import annotations

import os
import zlib

from ..host.units import HEADER, WORKER_UNIT, quote

UNIT = WORKER_UNIT
PROGRAM = "/usr/local/bin/kubenode-nfd-worker"
REVISION = "KUBENODE_REVISION"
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
Environment={revision}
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


def executable(archive: bytes, interpreter: str) -> bytes:
    return f"#!{interpreter}\n".encode() + archive


def unit_text(interpreter: str, metrics_file: str) -> tuple[str, str]:
    """Return the unit, and the variable that it gives its process. Neither changes with the program or the config."""
    writable = f"ReadWritePaths={quote('-' + os.path.dirname(metrics_file))}\n" if metrics_file else ""
    parts = {"header": HEADER, "interpreter": quote(interpreter), "program": PROGRAM, "writable": writable}
    # The folder of a textfile collector is seldom root's. Every other path stays read-only.
    parts["override"] = " CAP_DAC_OVERRIDE" if metrics_file else ""
    revision = f"{REVISION}={digest(_UNIT_TEXT.format(revision='', **parts).encode())}"
    return _UNIT_TEXT.format(revision=revision, **parts), revision


def digest(content: bytes) -> str:
    """Tell versions apart. hashlib would add to the worker's memory, and no one forges these."""
    return f"{zlib.crc32(content):08x}{zlib.adler32(content):08x}"


def status(program_digest: str, config: str) -> str:
    """Return what `systemctl status` shows, which also tells a playbook run what this process has loaded."""
    return f"Program {program_digest}, config {digest(config.encode())}"
