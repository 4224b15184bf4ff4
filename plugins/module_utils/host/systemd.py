"""The running systemd."""

from __future__ import annotations

import contextlib
import re
import time
from typing import Callable, Mapping, NamedTuple, Sequence, TypeVar

from . import unit_syntax
from .commands import Runner
from .errors import ProvisionError
from .root import Root
from .waiting import until

T = TypeVar("T")
STOPPED_AT_ONCE = "stopped right after it started"
# systemd adds three lines to the last words of the unit's own command.
_LINES_OF_A_FAILURE = 5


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
        """Return these properties of each unit, each as a list of values.

        A property such as ExecStart has a line for each of its values.
        """
        answers = []
        for block in self._run("systemctl", "show", f"--property={','.join(names)}", "--", *units).split("\n\n"):
            answer: dict[str, list[str]] = {}
            for name, value in re.findall(r"(?m)^(\w+)=(.*)", block):
                answer.setdefault(name, []).append(value)
            answers.append(answer)
        return answers

    def declared(self, unit: str) -> Declared | None:
        """Return the unit's command and environment, or None unless systemd has loaded its files as they are now."""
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
        """Return the epoch seconds at which the unit's main process started, or None if it never has."""
        shown = self.properties(unit, "ExecMainStartTimestampMonotonic")
        after_boot = int(shown.get("ExecMainStartTimestampMonotonic", 0)) / 1e6
        return time.time() - time.monotonic() + after_boot if after_boot else None

    def is_stopped(self, unit: str) -> bool:
        """Return whether the unit is inactive. One that has failed, or waits to be restarted, is not."""
        return self.show(unit, "ActiveState") == "inactive"

    def has_job(self, *units: str) -> bool:
        """Return whether systemd is starting or stopping any of the units, or is about to."""
        return any(any(answer.get("Job", [])) for answer in self.of_each(units, "Job"))

    def refresh(self, unit: str) -> None:
        """Make sure that the next start uses the unit's files as they are now."""
        found = self.properties(unit, "NeedDaemonReload", "LoadState")
        if found["NeedDaemonReload"] == "yes" or found["LoadState"] == "not-found":
            self._run("systemctl", "daemon-reload")

    def start(self, unit: str) -> None:
        """Start a unit from its files as they are now, and return once it is active."""
        self.refresh(unit)
        self.stop(unit)
        since = time.monotonic()
        try:
            self._run("systemctl", "start", unit)
        except ProvisionError as error:
            said = self.journal(unit, since)[-_LINES_OF_A_FAILURE:]
            raise ProvisionError(f"{unit} did not start: {' '.join(said)}") if said else error from None

    def wait_for_start(
        self,
        unit: str,
        since: float,
        timeout: float,
        when_ready: Callable[[Mapping[str, str]], T | None],
        waits_for_job: bool = False,
    ) -> T:
        """Wait for a run of the unit that began after `since`, a time of the monotonic clock.

        Return the first true value that `when_ready` gives for the unit's properties. An error's text goes after the
        service's name. With `waits_for_job`, a run that a crash loop starts while ours is still queued is passed over.
        """

        def probe() -> T | None:
            shown = self.properties(unit, "InactiveExitTimestampMonotonic", "SubState", "MainPID", "StatusText", "Job")
            if int(shown["InactiveExitTimestampMonotonic"]) / 1e6 < since or (waits_for_job and shown["Job"]):
                return None
            if shown["SubState"].startswith(("auto-restart", "failed", "dead")):
                raise ProvisionError(STOPPED_AT_ONCE)
            return when_ready(shown)

        ready = until(probe, timeout)
        if not ready:
            raise ProvisionError(f"did not start within {timeout:.0f} s")
        return ready

    def stop(self, unit: str) -> None:
        if not self.is_stopped(unit):
            self._run("systemctl", "stop", unit)
            with contextlib.suppress(ProvisionError):
                self._run("systemctl", "reset-failed", unit)

    def journal(self, unit: str, since: float) -> list[str]:
        """Return the unit's last log lines after a time of the monotonic clock, or none if there is no journal."""
        moment = time.time() - time.monotonic() + since
        try:
            text = self._run("journalctl", f"--unit={unit}", f"--since=@{moment:.6f}", "--output=cat", "--lines=300")
        except ProvisionError:
            return []
        return text.splitlines()


def _printed_words(text: str) -> list[str]:
    """Split a value that systemctl has printed into words.

    systemctl quotes for a shell, and so also escapes $ and `.
    """
    return unit_syntax.words(re.sub(r"(\\\\)|\\([$`])", r"\1\2", text))
