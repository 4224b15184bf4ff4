"""The running systemd."""

from __future__ import annotations

import contextlib
import re
import time
from typing import NamedTuple, Sequence

from . import unit_syntax
from .commands import Runner
from .errors import ProvisionError
from .root import Root


def check_is_running(root: Root) -> None:
    if not root.exists("/run/systemd/system"):
        raise ProvisionError("This host does not run systemd, which we need. Leave it out with kubenode_hosts.")


class Declared(NamedTuple):
    """What a service's unit says, with its specifiers filled in."""

    words: list[str]
    environment: list[str]
    environment_files: list[str]
    unset: list[str]


class Systemd:
    def __init__(self, run: Runner) -> None:
        self._run = run

    def properties(self, unit: str, *names: str) -> dict[str, str]:
        text = self._run("systemctl", "show", f"--property={','.join(names)}", unit)
        return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)

    def of_each(self, units: Sequence[str], *names: str) -> list[dict[str, list[str]]]:
        """A property such as ExecStart has a line for each of its values."""
        answers = []
        for block in self._run("systemctl", "show", f"--property={','.join(names)}", "--", *units).split("\n\n"):
            answer: dict[str, list[str]] = {}
            for name, value in re.findall(r"(?m)^(\w+)=(.*)", block):
                answer.setdefault(name, []).append(value)
            answers.append(answer)
        return answers

    def declared(self, unit: str) -> Declared | None:
        """Return None unless systemd has loaded the unit as its files are now."""
        names = ("LoadState", "NeedDaemonReload", "ExecStart", "Environment", "EnvironmentFiles", "UnsetEnvironment")
        answer = self.of_each([unit], *names)[0]
        start = re.search(r"argv\[\]=(.*) ; ignore_errors=", "".join(answer.get("ExecStart", [])[:1]))
        if not start or (answer["LoadState"], answer["NeedDaemonReload"]) != (["loaded"], ["no"]):
            return None
        return Declared(
            words=start[1].split(),
            environment=_printed_words(" ".join(answer.get("Environment", []))),
            environment_files=[line.rpartition(" (")[0] for line in answer.get("EnvironmentFiles", []) if line],
            unset=_printed_words(" ".join(answer.get("UnsetEnvironment", []))),
        )

    def default_environment(self) -> dict[str, str]:
        """Return what every service inherits, such as a proxy from DefaultEnvironment=."""
        lines = re.findall(r"(?m)^(\w+)=\$?(.*)", self._run("systemctl", "show-environment"))
        return {name: " ".join(unit_syntax.words(value)) for name, value in lines}

    def show(self, unit: str, name: str) -> str:
        return self.properties(unit, name)[name]

    def started_at(self, unit: str) -> float | None:
        """Return the epoch seconds at which its main process started."""
        shown = self.properties(unit, "ExecMainStartTimestampMonotonic")
        after_boot = int(shown.get("ExecMainStartTimestampMonotonic", 0)) / 1e6
        return time.time() - time.monotonic() + after_boot if after_boot else None

    def is_stopped(self, unit: str) -> bool:
        """A unit that has failed, or is waiting to be restarted, does not count as stopped."""
        return self.show(unit, "ActiveState") == "inactive"

    def has_job(self, unit: str) -> bool:
        """Whether systemd is starting or stopping the unit, or is about to."""
        return bool(self.properties(unit, "Job").get("Job"))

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


def _printed_words(text: str) -> list[str]:
    """systemctl quotes for a shell, and so also escapes $ and `."""
    return unit_syntax.words(re.sub(r"(\\\\)|\\([$`])", r"\1\2", text))
