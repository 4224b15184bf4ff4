"""The files through which containerd gets our settings."""

from __future__ import annotations

from ..engine.actions import Action, command, with_diff, write, write_all
from ..engine.plan import Plan
from ..host.root import Root
from ..host.unit_syntax import command_line
from ..host.units import HEADER, read_service
from ..runtime import last_good, overlay, start
from ..runtime.dumped import Dump
from ..runtime.overlay import Overlay, UnsafeError
from ..runtime.settings import config_file
from . import start_program
from .node import Node

_PROGRAM = start_program.path_for("containerd")
_UNIT = """\
{header}
# A step works containerd's command and config out from the installer's, as they are at each start.
# If it cannot run, a script tries the last config that worked. The installer's command is at the end of ExecStart.
[Service]
ExecStartPre=-rm -f {script}
ExecStartPre=-{step}
ExecStart=
ExecStart={shell} {their_command}
ExecStartPost=-{keeping}
ExecStartPost=-rm -f {attempt}
SyslogIdentifier=containerd
"""
_STARTING = (
    f'test ! -e {start.SCRIPT} || . {start.SCRIPT}; test ! -e {last_good.SCRIPT} || . {last_good.SCRIPT}; exec "$@"'
)


def installing(node: Node, containerd: Overlay, values: Dump, restarts: bool) -> Plan:
    """Plan the files for these settings. `restarts` tells whether containerd is to restart in this change."""
    root = node.root
    if containerd.rancher_drop_in:
        path = containerd.rancher_drop_in
        writing = write(root, path, containerd.rancher_text(values), 0o600)
        return Plan(with_diff(writing, path, "", "# Our settings for containerd.\n"))
    path, text = start.drop_in_of(containerd.unit), _unit_text(node, containerd)
    files = {path: text, **dict.fromkeys(overlay.FILES_OF_0_2)}
    coming = read_service(root.after(files), containerd.unit)
    if not coming or start.SCRIPT not in coming.start:
        raise UnsafeError(f"a later drop-in for {containerd.unit} replaces its ExecStart, and so ours")
    has_step = start.SCRIPT in (root.read_optional(path) or "")
    # A reload of systemd can cut containers off from GPUs. So a drop-in that already runs our step gets none.
    writing = write(root, path, text) if has_step and not restarts else write_all(root, node.run, files)
    program = start_program.installing(node, "containerd")
    script = write(root, last_good.SCRIPT, last_good.script_text(start.CONFIG, start.ATTEMPT))
    actions = [*program.actions, *script, *_first_good_config(node, containerd, values, restarts), *writing]
    return program._replace(actions=actions)


def removing(node: Node) -> list[Action]:
    """Return the actions that remove the files, for which containerd need not run."""
    root = node.root
    drop_ins = map(start.drop_in_of, overlay.units_with_our_drop_in(root))
    actions = write_all(root, node.run, dict.fromkeys([*drop_ins, *overlay.FILES_OF_0_2, _PROGRAM, last_good.SCRIPT]))
    of_rancher = node.containerd.rancher_drop_in if node.containerd else None
    return actions + [
        action for path in (last_good.FILE, of_rancher) if path for action in _removing_settings(root, path)
    ]


def _removing_settings(root: Root, path: str) -> list[Action]:
    """Remove a file that may hold a password."""
    return with_diff(write(root, path, None), path, "# Our settings.\n", "")


def _unit_text(node: Node, containerd: Overlay) -> str:
    if not containerd.service:
        raise UnsafeError(f"{containerd.unit} has no file")
    return _UNIT.format(
        header=HEADER,
        script=start.SCRIPT,
        step=start_program.command(node, "containerd", containerd.unit),
        shell=command_line("/bin/sh", "-c", _STARTING, "sh"),
        their_command=containerd.service.start.lstrip("-+!:"),
        keeping=command_line("/bin/sh", "-c", last_good.keeping_command(start.CONFIG, start.ATTEMPT)),
        attempt=start.ATTEMPT,
    )


def _first_good_config(node: Node, containerd: Overlay, values: Dump, restarts: bool) -> list[Action]:
    """See to it that the node has a last good config after the change, and none after its undo, if it has none now."""
    root = node.root
    if root.exists(last_good.FILE):
        return []
    if restarts:
        # The unit writes it.
        return [Action(lambda: None, [command("rm", "-f", root.path(last_good.FILE))])]
    if not (containerd.running and config_file(containerd.running.command) == start.CONFIG):
        return []
    text = start.config_text(values, last_good.origin(root, node.run, containerd.command, containerd.theirs))
    return with_diff(
        write(root, last_good.FILE, text, 0o600), last_good.FILE, "", "# The config that containerd has.\n"
    )
