"""How long systemd-logind lets the kubelet delay a shutdown."""

from __future__ import annotations

from ..engine.actions import Action, command, write
from ..engine.changes import Change
from ..host import conf_folders
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import HEADER
from ..host.waiting import until

# unattended-upgrades sets 30 s in a file that sorts after the kubelet's own, and before this one.
FILE = "/etc/systemd/logind.conf.d/zz-kubenode.conf"
_KEY = "InhibitDelayMaxSec"
_RELOAD = command("systemctl", "kill", "--signal=HUP", "systemd-logind.service", may_fail=True)
_ASK = ("busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
_RELOAD_SECONDS = 20


def delay(run: Runner) -> float | None:
    """Return the seconds for which logind lets a shutdown be delayed, or None if there is no logind.

    Asking starts a logind that is only installed.
    """
    try:
        return int(run(*_ASK, "InhibitDelayMaxUSec").split()[-1]) / 1e6
    except (ProvisionError, ValueError):
        return None


def blocks_shutdown(run: Runner) -> bool:
    """Return whether a program holds an inhibitor that blocks a shutdown. The kubelet's only delays one."""
    try:
        return "shutdown" in run(*_ASK, "BlockInhibited")
    except ProvisionError:
        return False


def actions(root: Root, run: Runner, seconds: int) -> list[Action]:
    """Make the delay long enough, if it is not. With 0 seconds, our file goes."""
    present = delay(run) if seconds or root.exists(FILE) else None
    is_needed = bool(seconds) and present is not None and (root.exists(FILE) or present < seconds)
    text = f"{HEADER}\n[Login]\n{_KEY}={seconds}\n" if is_needed else None
    written = write(root, FILE, text)
    if is_needed and (written or (present or 0) < seconds):
        _check_not_overridden(root.after({FILE: text}), seconds)
    if not written:
        return []

    def apply() -> None:
        written[0].apply()
        _RELOAD.run_with(run)
        if is_needed and not until(lambda: delay(run) == seconds, _RELOAD_SECONDS):
            raise ProvisionError(f"systemd-logind did not take {_KEY}={seconds}. See its journal.")

    change = Change("logind's delay of a shutdown", f"{present or 0:g} s", f"{seconds} s" if is_needed else "its own")
    return [written[0]._replace(apply=apply, undo=[*written[0].undo, _RELOAD], change=change)]


def _check_not_overridden(future: Root, seconds: int) -> None:
    files = conf_folders.files(future, "systemd/logind.conf.d")
    for later in files[files.index(FILE) + 1 :]:
        if any(line.startswith(_KEY) for line in conf_folders.lines(future, later)):
            raise ProvisionError(
                f"The kubelet needs {seconds} s at a shutdown, but {later} overrides our {_KEY}. Remove it there."
            )
