"""Take lines out of a file that a boot reads early, for as long as a change is proven.

Such a file is written only after the proof, and no file in /run can hide one in /etc. So the new text is mounted over
it. A boot ends that mount, and finds the file as it was.
"""

from __future__ import annotations

from ..engine.actions import Action, Command, command
from ..engine.stages import Stage
from ..host.commands import Runner
from ..host.files import put
from ..host.root import Root


def actions(root: Root, run: Runner, path: str, text: str, lasting: list[Action]) -> list[Action]:
    """Return the actions that show `text` at `path` until the proof has passed, and then those of `lasting`."""
    place, cover = root.path(path), root.path(f"/run/kubenode-cover{path.replace('/', '-')}")
    ending = [uncovering(root, path), command("rm", "-f", cover)]

    def begin() -> None:
        put(cover, text.encode(), 0o600 if root.secrets.are_in(text) else 0o644, durable=False)
        run("mount", "--bind", cover, place)

    def end() -> None:
        run("umount", "--lazy", place)
        put(cover, None)

    # An undo that does not know how far the change has come must not restore the file while it is covered.
    writing = [action._replace(undo=[uncovering(root, path), *action.undo]) for action in lasting]
    return [Action(begin, ending), Action(end, stage=Stage.BOOT_FILES), *writing]


def uncovering(root: Root, path: str) -> Command:
    return command("umount", "--lazy", root.path(path), may_fail=True)
