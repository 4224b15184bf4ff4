"""Our file in modprobe.d. While a change is proven, its lines stand in /run, which a boot empties."""

from __future__ import annotations

from typing import Sequence

from ..engine.actions import Action, in_stage, reverting, write
from ..engine.stages import Stage
from ..host import conf_folders
from ..host.root import Root
from ..host.units import HEADER

FILE = "/etc/modprobe.d/zz-kubenode.conf"
LIVE_FILE = "/run/modprobe.d/zz-kubenode_live.conf"


def has(root: Root, line: str) -> bool:
    return line in conf_folders.lines(root, FILE)


def actions(root: Root, lines: Sequence[str]) -> list[Action]:
    text = "\n".join([HEADER, *lines, ""]) if lines else None
    lasting = reverting(write(root, FILE, text), not lines)
    if not (lasting and text):
        return lasting
    for_now = write(root, LIVE_FILE, text)
    removing = in_stage(Stage.BOOT_FILES, write(root.after({LIVE_FILE: text}), LIVE_FILE, None))
    return [*(each._replace(change=None, text_diff=None) for each in (*for_now, *removing)), *lasting]
