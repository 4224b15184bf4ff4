"""Hold what has disappeared for a while, in case it comes back.

A label file that goes is held whole, so that the rules and the NodeFeature that read it stand still too.
Any other label is held by itself. Times are on the monotonic clock, which setting the date does not move.
"""

from __future__ import annotations

import fnmatch
import math
from typing import Collection, Mapping, NamedTuple

from ..api.prefix import full_name
from ..label_files import withdrawal
from ..label_files.file_format import Entry, Parsed
from .report import Label, Report

DEFAULTS = {"*": 1.0, "gfd*": 120.0}
_FROM_FILE = "local:"


class Remembered(NamedTuple):
    entries: list[Entry]
    until: float = math.inf
    """Infinite while the file is there."""


class Holds(NamedTuple):
    boot: str
    files: dict[str, Remembered]
    labels: dict[str, float]


class Grace:
    def __init__(self, seconds: Mapping[str, float], stored: Holds, boot: str) -> None:
        self._default = seconds["*"]
        self._boot = boot
        self._patterns = sorted(seconds.items(), key=lambda item: (-len(item[0]), item[0]))
        self._files = dict(stored.files)
        self._labels = dict(stored.labels)
        if stored.boot != boot:
            # Producers have to start again after a reboot, so their time does too.
            self._files = {name: Remembered(kept.entries) for name, kept in self._files.items()}
            self._labels = {}
        self._is_first = True
        self._present: Collection[str] = ()
        self._ended: set[str] = set()
        self._tokens: set[str] = set()

    def seconds(self, file_name: str) -> float:
        """The longest pattern that matches decides."""
        return next(seconds for pattern, seconds in self._patterns if fnmatch.fnmatchcase(file_name, pattern))

    def stored(self) -> Holds:
        """A file with the default grace need not be kept across a restart: its labels are held as long anyway."""
        files = {name: kept for name, kept in self._files.items() if self.seconds(name) > self._default}
        return Holds(self._boot, files, dict(self._labels))

    def withdraw(self, tokens: Collection[str]) -> None:
        self._tokens.update(tokens)

    def add_files(self, found: dict[str, Parsed], report: Report, now: float) -> dict[str, Parsed]:
        """Return the label files, and those that are held. A file that was emptied counts as gone."""
        before = self._files
        self._present = present = {name: parsed for name, parsed in found.items() if parsed.entries}
        self._files = {name: Remembered(parsed.entries) for name, parsed in present.items()}
        gone = [name for name in before if name not in present]
        news = self._news(before) if gone else set()
        self._is_first = False
        for name in gone:
            entries = [entry for entry in before[name].entries if full_name(entry.name) not in news]
            until = min(before[name].until, now + self.seconds(name))
            if report.is_unread(_FROM_FILE + name):
                self._files[name] = Remembered(entries, before[name].until)
            elif entries and now < until and not self._is_withdrawn(name):
                self._files[name] = Remembered(entries, until)
                report.next_release = min(report.next_release, until)
            else:
                self._ended.add(name)
        held = {name: Parsed(self._files[name].entries, []) for name in gone if name in self._files}
        return dict(sorted({**found, **held}.items())) if held else found

    def add_labels(self, previous: Mapping[str, Label], report: Report, now: float) -> None:
        gone = {name: label for name, label in previous.items() if name not in report.labels}
        ended = {name for name, label in gone.items() if self._has_ended(name, label, report)}
        holds = {}
        for name, label in gone.items():
            # A rule's label that goes along with others has rested on them.
            if name in ended or (ended and label.origin.startswith(("custom:", "rule:"))):
                continue
            until = min(self._labels.get(name, math.inf), now + self._seconds_of(label))
            if now < until and report.offer(name, label, label.origin):
                holds[name] = until
        self._labels = holds
        self._ended = set()
        if not report.busy:
            self._tokens.clear()
        report.next_release = min([report.next_release, *holds.values()])
        ends = {_FROM_FILE + name: kept.until for name, kept in self._files.items() if name not in self._present}
        if ends:
            report.held = {name: ends[label.origin] for name, label in report.labels.items() if label.origin in ends}
        report.held.update(holds)

    def limit_to(self, published: Mapping[str, str]) -> None:
        """Hold only what is really published. The stored holds may be older than that, or of another Node."""
        for name in set(self._files) - set(self._present):
            kept = self._files.pop(name)
            entries = [
                entry._replace(value=published[full_name(entry.name)]) if entry.is_label else entry
                for entry in kept.entries
                if published and (not entry.is_label or full_name(entry.name) in published)
            ]
            if entries:
                self._files[name] = kept._replace(entries=entries)

    def _news(self, before: dict[str, Remembered]) -> set[str]:
        """Name the labels that were just written. A held file must not hide those."""
        news = set()
        for name, now in self._files.items():
            old = before[name].entries if name in before else now.entries if self._is_first else []
            if old is not now.entries:
                pairs = {(entry.name, entry.value) for entry in old}
                news |= {full_name(entry.name) for entry in now.entries if (entry.name, entry.value) not in pairs}
        return news

    def _is_withdrawn(self, file_name: str) -> bool:
        return bool(self._tokens) and withdrawal.token(file_name) in self._tokens

    def _has_ended(self, name: str, label: Label, report: Report) -> bool:
        file_name = _file_of(label)
        return name in report.expired or bool(file_name and (file_name in self._ended or self._is_withdrawn(file_name)))

    def _seconds_of(self, label: Label) -> float:
        file_name = _file_of(label)
        if not file_name:
            return self._default
        return min(self.seconds(file_name), self._default if file_name in self._present else math.inf)


def unrecorded(name: str, value: str) -> Label:
    """Guess the origin of a published label that the state file does not know."""
    return Label(value, f"{_FROM_FILE}gfd" if name.startswith("nvidia.com/") else "unknown")


def _file_of(label: Label) -> str:
    return label.origin[len(_FROM_FILE) :] if label.origin.startswith(_FROM_FILE) else ""
