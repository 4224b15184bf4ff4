"""The worker as a program and a systemd unit on the node."""

from __future__ import annotations

from ..host.units import quote

UNIT = "kubenode-nfd-worker.service"
PROGRAM = "/usr/local/bin/kubenode-nfd-worker"
REVISION = "KUBENODE_REVISION"
_UNIT_TEXT = """\
# Managed by kubenode.provision, which overwrites any edit.
[Unit]
Description=Node Feature Discovery worker of kubenode.provision
After=network.target network-online.target
# So that labels which last one boot are withdrawn before the Node is Ready again.
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={interpreter} -I -S {program} run
# Tells a playbook run whether this process has the current program and config.
Environment={revision}
SyslogIdentifier=kubenode-nfd-worker
Restart=always
RestartSec=1
StateDirectory=kubenode

# It is root to read the kubelet's credentials, and can do little else. It may read and take a lease
# on label files that others own. ProtectProc=, ProcSubset= and ProtectKernelModules= would hide
# the kubelet, /proc/swaps and /lib/modules from it.
CapabilityBoundingSet=CAP_DAC_READ_SEARCH CAP_LEASE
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
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6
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


def unit_text(interpreter: str, revision: str) -> str:
    return _UNIT_TEXT.format(interpreter=quote(interpreter), program=PROGRAM, revision=f"{REVISION}={revision}")
