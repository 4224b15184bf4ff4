"""Our file in modprobe.d. During the proof its new text is in /run or mounted over it, so a boot discards it."""

from __future__ import annotations

from typing import Sequence

from ..engine.actions import Action, Command, command, in_stage, reverting, unlisted, write
from ..engine.stages import Stage
from ..host import conf_folders
from ..host.commands import Runner
from ..host.root import Root
from ..host.units import HEADER
from . import covering

FILE = "/etc/modprobe.d/zz-kubenode.conf"
LIVE_FILE = "/run/modprobe.d/zz-kubenode_live.conf"


def has(root: Root, line: str) -> bool:
    return line in conf_folders.lines(root, FILE)


def ending_trial(root: Root) -> list[Command]:
    """Return the commands after which modprobe reads only the file as it was before the change."""
    return [command("rm", "-f", root.path(LIVE_FILE)), covering.uncovering(root, FILE)]


def actions(root: Root, run: Runner, lines: Sequence[str]) -> list[Action]:
    text = "\n".join([HEADER, *lines, ""])
    lasting = reverting(write(root, FILE, text if lines else None), not lines)
    if not lasting:
        return []
    if set(conf_folders.lines(root, FILE)).difference(lines):
        return covering.actions(root, run, FILE, text, lasting)
    for_now = write(root, LIVE_FILE, text)
    removing = in_stage(Stage.BOOT_FILES, write(root.after({LIVE_FILE: text}), LIVE_FILE, None))
    return [*unlisted([*for_now, *removing]), *lasting]
