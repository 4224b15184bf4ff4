"""The running systemd."""

from __future__ import annotations

import contextlib

from .commands import Runner
from .errors import ProvisionError
from .root import Root


def check_is_running(root: Root) -> None:
    if not root.exists("/run/systemd/system"):
        raise ProvisionError("This host does not run systemd, which we need. Leave it out with kubenode_hosts.")


class Systemd:
    def __init__(self, run: Runner) -> None:
        self._run = run

    def properties(self, unit: str, *names: str) -> dict[str, str]:
        text = self._run("systemctl", "show", f"--property={','.join(names)}", unit)
        return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)

    def show(self, unit: str, name: str) -> str:
        return self.properties(unit, name)[name]

    def is_stopped(self, unit: str) -> bool:
        """A unit that has failed, or is waiting to be restarted, does not count as stopped."""
        return self.show(unit, "ActiveState") == "inactive"

    def refresh(self, unit: str) -> None:
        """Make sure that the next start uses the unit's files as they are now."""
        found = self.properties(unit, "NeedDaemonReload", "LoadState")
        if found["NeedDaemonReload"] == "yes" or found["LoadState"] == "not-found":
            self._run("systemctl", "daemon-reload")

    def restart(self, unit: str) -> None:
        self.refresh(unit)
        # A crash loop may have used up the unit's start limit. A unit not yet loaded has none to reset.
        self.forget_failure(unit)
        self._run("systemctl", "restart", unit)

    def stop(self, unit: str) -> None:
        if not self.is_stopped(unit):
            self._run("systemctl", "stop", unit)
            self.forget_failure(unit)

    def forget_failure(self, unit: str) -> None:
        with contextlib.suppress(ProvisionError):
            self._run("systemctl", "reset-failed", unit)

    def journal(self, unit: str, since: float) -> list[str]:
        """Return the unit's last log lines, or none if the journal cannot be read."""
        try:
            text = self._run("journalctl", f"--unit={unit}", f"--since=@{since:.6f}", "--output=cat", "--lines=300")
        except ProvisionError:
            return []
        return text.splitlines()
