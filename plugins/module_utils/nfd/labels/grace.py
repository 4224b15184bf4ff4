"""Hold what has disappeared for a while, in case it comes back.

A label file that goes is held whole, so that the rules and the NodeFeature that read it stand still too.
Any other label is held by itself. Times are on the monotonic clock, which setting the date does not move.
"""

from __future__ import annotations

import fnmatch
import math
from typing import Collection, Mapping, NamedTuple

from ...api.prefix import full_name
from ..label_files import withdrawal
from ..label_files.file_format import LabelLine, Parsed
from .report import Label, Report

# The producers for NVIDIA's and Gaudi's devices delete their files when they stop. Gaudi's writes 60 s after its start.
DEFAULTS = {"*": 1.0, "gfd*": 120.0, "hfd*": 180.0}
_PRODUCERS = {"nvidia.com": "gfd", "habana.ai": "hfd"}
_OF_RULES = ("custom:", "cluster:", "rule:")
_FROM_FILE = "local:"


class Remembered(NamedTuple):
    entries: list[LabelLine]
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
        self._gone = set(self._files)
        self._lasting = set(filter(self._lasts, self._files))
        self._ended: set[str] = set()
        self._tokens: set[str] = set()
        self._dropped: dict[str, float] = {}
        """The end of the grace of each label that a file has dropped. A held file may hide that it has gone."""

    def seconds(self, file_name: str) -> float:
        """Return the seconds of grace for a file. The longest pattern that matches decides."""
        return next(seconds for pattern, seconds in self._patterns if fnmatch.fnmatchcase(file_name, pattern))

    def stored(self) -> Holds:
        """Return the holds to keep across a restart.

        A file with the default grace is left out: its labels are held as long anyway.
        """
        files = {name: self._files[name] for name in self._lasting}
        return Holds(self._boot, files, dict(self._labels))

    def withdraw(self, tokens: Collection[str]) -> None:
        self._tokens.update(tokens)

    def held_files(self, changes: Mapping[str, Parsed | None], report: Report, now: float) -> dict[str, Parsed]:
        """Take in the files that have changed, and return those that are held. One that was emptied counts as gone."""
        news: set[str] = set()
        self._dropped = {name: until for name, until in self._dropped.items() if now < until}
        for name, parsed in changes.items():
            if parsed and parsed.entries:
                self._note_dropped(name, parsed.entries, now)
                news |= self._news(name, parsed.entries)
                self._files[name] = Remembered(parsed.entries)
                self._gone.discard(name)
                self._lasting.update([name] if self._lasts(name) else [])
            elif name in self._files:
                self._gone.add(name)
        self._is_first = False
        for name in list(self._gone):
            kept = self._files[name]
            entries = [entry for entry in kept.entries if full_name(entry.name) not in news]
            until = min(kept.until, now + self.seconds(name))
            if report.is_unread(_FROM_FILE + name):
                self._files[name] = Remembered(entries, kept.until)
            elif entries and now < until and not self._is_withdrawn(name):
                self._files[name] = Remembered(entries, until)
                report.next_release = min(report.next_release, until)
            else:
                self._forget(name)
                self._ended.add(name)
        return {name: Parsed(self._files[name].entries, []) for name in self._gone}

    def add_labels(self, previous: Mapping[str, Label], report: Report, now: float) -> None:
        gone = {name: previous[name] for name in sorted(previous.keys() - report.labels.keys())}
        ended = {name for name, label in gone.items() if self._has_ended(name, label, report)}
        holds = {}
        for name, label in gone.items():
            # A rule's label that goes along with others has rested on them. A withdrawal comes a moment late.
            if ended and label.origin.startswith(_OF_RULES) and (name not in self._labels or self._tokens):
                continue
            until = min(self._labels.get(name, math.inf), now + self._seconds_of(label))
            if name in ended:
                is_unwanted = name in report.expired or self._is_withdrawn(_file_of(label))
                until = now if is_unwanted else min(until, self._dropped.get(name, now))
            if now < until and report.offer_again(name, label):
                holds[name] = until
        self._labels = holds
        self._ended = set()
        if not report.busy:
            self._tokens.clear()
        report.next_release = min([report.next_release, *holds.values()])
        ends = {_FROM_FILE + name: self._files[name].until for name in self._gone}
        if ends:
            report.held = {name: ends[label.origin] for name, label in report.labels.items() if label.origin in ends}
        report.held.update(holds)

    def limit_to(self, published: Mapping[str, str]) -> None:
        """Hold only what is really published. The stored holds may be older than that, or of another Node."""
        for name in list(self._gone):
            kept = self._files[name]
            entries = [
                entry._replace(value=published[full_name(entry.name)]) if entry.is_label else entry
                for entry in kept.entries
                if published and (not entry.is_label or full_name(entry.name) in published)
            ]
            if entries:
                self._files[name] = kept._replace(entries=entries)
            else:
                self._forget(name)

    def _news(self, file_name: str, entries: list[LabelLine]) -> set[str]:
        """Name the labels that were just written. A held file must not hide those."""
        old = self._files[file_name].entries if file_name in self._files else entries if self._is_first else []
        pairs = {(entry.name, entry.value) for entry in old}
        return {full_name(entry.name) for entry in entries if (entry.name, entry.value) not in pairs}

    def _note_dropped(self, file_name: str, entries: list[LabelLine], now: float) -> None:
        if file_name in self._files and not self._is_withdrawn(file_name):
            dropped = {entry.name for entry in self._files[file_name].entries} - {entry.name for entry in entries}
            self._dropped.update(dict.fromkeys(map(full_name, dropped), now + self._default))

    def _lasts(self, file_name: str) -> bool:
        return self.seconds(file_name) > self._default

    def _forget(self, file_name: str) -> None:
        del self._files[file_name]
        self._gone.discard(file_name)
        self._lasting.discard(file_name)

    def _is_withdrawn(self, file_name: str) -> bool:
        return bool(self._tokens) and withdrawal.token(file_name) in self._tokens

    def _has_ended(self, name: str, label: Label, report: Report) -> bool:
        file_name = _file_of(label)
        return name in report.expired or bool(file_name and (file_name in self._ended or self._is_withdrawn(file_name)))

    def _seconds_of(self, label: Label) -> float:
        file_name = _file_of(label)
        if not file_name:
            return self._default
        is_there = file_name in self._files and file_name not in self._gone
        return min(self.seconds(file_name), self._default if is_there else math.inf)


def unrecorded(name: str, value: str) -> Label:
    """Guess the origin of a published label that the state file does not know."""
    producer = _PRODUCERS.get(name.partition("/")[0])
    return Label(value, f"{_FROM_FILE}{producer}" if producer else "unknown")


def _file_of(label: Label) -> str:
    return label.origin[len(_FROM_FILE) :] if label.origin.startswith(_FROM_FILE) else ""
