"""The systemd unit that turns an area on at each boot."""

from __future__ import annotations

import os
import re
from typing import Iterable

from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.unit_syntax import command_line, escaped, quote
from ..host.units import HEADER, UNIT_DIR, WORKER_UNIT
from .area import CLEAR_BYTES, SERVICE_PREFIX, Area, stored_line

_CRYPTSETUP = ("/usr/lib/systemd/systemd-cryptsetup", "/lib/systemd/systemd-cryptsetup")
_CIPHER = f"plain,cipher=aes-xts-plain64,size=512,offset={CLEAR_BYTES // 512}"
_TEXT = """\
{header}
{description}
[Unit]
Description=Swap of kubenode.provision ({backend})
# The kubelet sees only the swap that is on when it starts, and the worker must not report none meanwhile.
Before={before}
{needs}
{section}
# Turning swap off reads all of it back.
TimeoutSec=30min

[Install]
# Not swap.target, which Kubernetes nodes often have masked.
WantedBy=multi-user.target
"""
_LABELLER = """\
{header}
[Unit]
Description=Give the swap file of kubenode.provision its SELinux type, which a relabel resets
DefaultDependencies=no
After=systemd-remount-fs.service
RequiresMountsFor={folder}

[Service]
Type=oneshot
ExecStart=-{command}
"""
SELINUX_CONTEXT = "system_u:object_r:swapfile_t:s0"
"""The policy lets systemd's swapon use a file of no other type."""


def has_selinux(root: Root) -> bool:
    """Return whether SELinux is on, now or after the next boot."""
    is_set_up = re.search(r"(?m)^SELINUX=\W?(enforcing|permissive)", root.read_optional("/etc/selinux/config") or "")
    return bool(is_set_up) or root.exists("/sys/fs/selinux/enforce")


def labeller_path(area: Area) -> str:
    return f"{UNIT_DIR}/kubenode-label-{area.name[len(SERVICE_PREFIX) :]}.service"


def labeller_text(root: Root, area: Area) -> str | None:
    """Return the unit that gives a swap file its SELinux label, or None where the area needs no label."""
    if area.backend != "file" or not has_selinux(root):
        return None
    command = command_line("chcon", SELINUX_CONTEXT, area.store)
    return _LABELLER.format(header=HEADER, folder=quote(area.place), command=command)


def text(root: Root, area: Area, before: Iterable[str]) -> str:
    needs = ""
    if area.backend == "device":
        needs = "Requires={0}\nAfter={0}\n".format(f"{escaped(area.store)}.device")
    elif area.backend == "file" and area.encrypted:
        needs = f"RequiresMountsFor={quote(area.place)}\n"
    if labeller_text(root, area):
        needs += "Wants={0}\nAfter={0}\n".format(os.path.basename(labeller_path(area)))
    return _TEXT.format(
        header=HEADER,
        description=stored_line(area),
        backend=area.backend,
        before=" ".join(sorted({*before, WORKER_UNIT})),
        needs=needs,
        section="\n".join(_swap_section(area) if area.unit.endswith(".swap") else _service_section(root, area)),
    )


def _swap_section(area: Area) -> list[str]:
    priority = [] if area.priority is None else [f"Options=pri={area.priority}"]
    return ["[Swap]", f"What={area.store.replace('%', '%%')}", *priority]


def _service_section(root: Root, area: Area) -> list[str]:
    path = area.swap_path
    opening = []
    disowning = []
    closing = []
    if area.backend == "zram":
        # Which device is free shows only at run time, so a link remembers it. Its name is safe in a shell.
        attempt = f'device=$(zramctl --find --size {area.mebibytes}M) && exec ln -sfn "$device" {path}'
        # udev looks at a device that is new, and it is busy until then.
        find = f"for try in $(seq 10); do {attempt}; sleep 1; done; exit 1"
        note, read_uuid = area.uuid_note, f"blkid --probe --match-tag UUID --output value {path}"
        opening = ["-modprobe zram", _shell(find), f"mkswap {path}", _shell(f"{read_uuid} > {note}")]
        # Another tool may have reset the device and taken it. With the link gone, the later lines cannot reach it.
        disowning = [_shell(f'test ! -e {note} || test "$({read_uuid})" = "$(cat {note})" || rm -f {path} {note}')]
        closing = [_shell(f'zramctl --reset "$(readlink {path})" && rm -f {path} {note}')]
    elif area.encrypted:
        program = _cryptsetup(root)
        opening = [command_line(program, "attach", area.name, area.store, "/dev/urandom", _CIPHER), f"mkswap {path}"]
        closing = [f"{program} detach {area.name}"]
    priority = "" if area.priority is None else f"--priority {area.priority} "
    return [
        "[Service]",
        "Type=oneshot",
        "RemainAfterExit=yes",
        *(f"ExecStart={line}" for line in [*opening, f"swapon {priority}{path}"]),
        *(f"ExecStopPost=-{line}" for line in [*disowning, f"swapoff {path}"]),
        # udev looks at a device that was just closed, and it is busy until then.
        *(f"ExecStopPost=-{line}" for line in (["udevadm settle --timeout=10", *closing] if closing else [])),
    ]


def _shell(script: str) -> str:
    return command_line("sh", "-c", script)


def _cryptsetup(root: Root) -> str:
    for path in filter(root.exists, _CRYPTSETUP):
        return path
    raise ProvisionError(
        "The swap is to be encrypted, but systemd-cryptsetup is missing. Install the package that has it, or set "
        "swap_encrypt to false. Before Linux 6.4, pods' Secrets can then reach the disk in the clear."
    )
