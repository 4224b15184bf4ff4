"""Boot once with new arguments or a new kernel, so that the node comes back unless a run confirms that boot.

The boot loader forgets the trial as it starts it. In that boot a timer reboots the node, as does a panic. Any other
boot runs a script that removes what is left, and tells the history.
"""

from __future__ import annotations

import os
import shlex
import shutil
from typing import Sequence

from ..engine import history
from ..engine.actions import Action
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import link, put, remove_empty_folders
from ..host.lock import LOCK
from ..host.root import STATE_DIR, Root
from ..host.units import HEADER, UNIT_DIR, WANTS
from .arguments import Edit
from .loader import BootLoader
from .record import CONFIRMED, FOLDER, RebootRecord

MARK = "kubenode.trial"
END_UNIT = "kubenode-trial-end.service"
# The kubelet sets the same kernel.panic. The others keep dracut from waiting in a shell.
TO_COME_BACK = ("panic=10", "rd.shell=0", "rd.emergency=reboot")
SECONDS_FOR_A_RUN = 7200
"""How long the timer waits for a run that holds the node's lock, before it reboots the node all the same."""
# x86 and arm64 cut a command line at 2,048 bytes, which would cost a trial its mark. The boot loader adds some words.
_LONGEST = 1900
_TIMER = "kubenode-trial.timer"
_SCRIPT_FILE = f"{FOLDER}/end.sh"
_HISTORY_DRAFT = f"{FOLDER}/history.json"
NO_RUN_CAME = (
    "No run confirmed the trial boot. It may have panicked or had no network, or the controller or the power was lost."
)
_LINKS = {
    f"{WANTS}/{END_UNIT}": END_UNIT,
    f"{UNIT_DIR}/sysinit.target.wants/{_TIMER}": _TIMER,
    f"{UNIT_DIR}/emergency.target.wants/{_TIMER}": _TIMER,
}
_UNITS = {
    END_UNIT: """\
[Unit]
Description=Clear up after a trial boot of kubenode.provision
ConditionKernelCommandLine=!{mark}
RequiresMountsFor={folder}

[Service]
Type=oneshot
ExecStart=/bin/sh {script}
""",
    _TIMER: """\
[Unit]
Description=End a trial boot of kubenode.provision that no run has confirmed
DefaultDependencies=no
ConditionKernelCommandLine={mark}

[Timer]
OnBootSec={seconds}
AccuracySec=1
""",
    # A run that is proving the boot holds the lock.
    "kubenode-trial.service": """\
[Unit]
Description=Reboot onto the old kernel and arguments
DefaultDependencies=no

[Service]
Type=oneshot
ExecStart=/bin/sh -c 'flock -w {wait} {lock} test ! -e {timer} -o -e {confirmed} || {reboot}'
""",
}
_REBOOT = "systemctl --no-block --job-mode=replace-irreversibly start reboot.target"
_SCRIPT = """\
{header}
{undo}
again=false
if [ -e {confirmed} ]; then
    rm -f {draft}
elif [ -e {draft} ]; then
    mv -f {draft} {history}
    # The power may have failed while the arguments were made lasting. That is undone by now, but this boot has them.
    {has_new_arguments} && again=true
fi
systemctl stop --no-block {timer} 2>/dev/null
rm -f {units}
rmdir {link_folders} 2>/dev/null
rm -rf {folder}
sync
! $again || {reboot}
"""


def once(loader: BootLoader, edit: Edit) -> tuple[str, Action]:
    """Return the mark of a trial boot of the loader's default entry, and the action that makes it the next boot."""
    mark = f"{MARK}={os.urandom(4).hex()}"
    edit = edit._replace(added=[*edit.added, mark, *TO_COME_BACK])
    words = edit.applied(loader.next_boot().words)
    if "--" in words or len(" ".join(words)) > _LONGEST:
        fault = "has `--`, after which the kernel reads nothing" if "--" in words else "would be too long"
        raise ProvisionError(f"The kernel's command line {fault}. Shorten it.")
    return mark, loader.once(edit)


def arm(root: Root, record: RebootRecord, once: Action, seconds: int, old: Sequence[str], new: Sequence[str]) -> None:
    """Install the script and the units that end a failed trial, and then make the next boot the trial.

    The boot loader comes last, so that no trial boots without those guards. `old` and `new` are the arguments of an
    ordinary boot, before and after the change.
    """
    note_failure(root, record, NO_RUN_CAME)
    paths = {"confirmed": CONFIRMED, "draft": _HISTORY_DRAFT, "history": history.FILE, "folder": FOLDER}
    script = _SCRIPT.format(
        header=HEADER,
        undo="\n".join(shlex.join(each.words) + ("" if each.may_fail else " || exit 1") for each in once.commands()),
        has_new_arguments=_test_for(root, old, new),
        units=shlex.join(_unfollowed(root, path) for path in [*_LINKS, *(f"{UNIT_DIR}/{name}" for name in _UNITS)]),
        link_folders=shlex.join(root.path(os.path.dirname(path)) for path in _LINKS if _LINKS[path] == _TIMER),
        reboot=_REBOOT,
        timer=_TIMER,
        **{name: shlex.quote(root.path(path)) for name, path in paths.items()},
    )
    put(root.path(_SCRIPT_FILE), script.encode(), 0o600)
    fields = {**paths, "script": _SCRIPT_FILE, "lock": LOCK, "timer": f"{UNIT_DIR}/{_TIMER}", "reboot": _REBOOT}
    for name, text in _UNITS.items():
        unit = text.format(mark=record.mark, seconds=seconds, wait=SECONDS_FOR_A_RUN, **fields)
        put(root.path(f"{UNIT_DIR}/{name}"), f"{HEADER}\n{unit}".encode())
    for path, name in _LINKS.items():
        link(_unfollowed(root, path), f"{UNIT_DIR}/{name}")
    once.apply()


def note_failure(root: Root, record: RebootRecord, error: str) -> None:
    """Write the history as it is to be once the node is back on its old arguments."""
    entry = history.HistoryEntry(root, record.changes, record.time, record.origin)
    text = history.STORE.text(entry.history_with(history.UNDONE, error))
    put(root.path(_HISTORY_DRAFT), text.encode(), history.STORE.mode)


def clear_up(root: Root, run: Runner) -> None:
    """Remove what a reboot of ours has left. At a boot, the unit may be doing so too."""
    if root.exists(f"{UNIT_DIR}/{END_UNIT}") and not root.exists(CONFIRMED):
        run("systemctl", "start", END_UNIT)
    if root.exists(_SCRIPT_FILE):
        run("sh", root.path(_SCRIPT_FILE))
    shutil.rmtree(root.path(FOLDER), ignore_errors=True)
    remove_empty_folders(root.path(STATE_DIR))


def _test_for(root: Root, old: Sequence[str], new: Sequence[str]) -> str:
    """Return a command that succeeds on the new arguments, but neither on the old ones nor in the present boot."""
    live = proc.kernel_arguments(root)
    has = f"tr ' ' '\\n' < {shlex.quote(root.path('/proc/cmdline'))} | grep -qxFe"
    tests = [f"{has} {shlex.quote(word)}" for word in new if word not in (*old, *live)]
    tests += [f"! {has} {shlex.quote(word)}" for word in old if word in live and word not in new]
    return next(iter(tests), "false")


def _unfollowed(root: Root, path: str) -> str:
    return os.path.join(root.path(os.path.dirname(path)), os.path.basename(path))
