"""What all the label files add up to. A change costs only as much as the file that changed."""

from __future__ import annotations

import math
import os
from typing import NamedTuple

from ...api.prefix import full_name
from ..label_files.file_format import Parsed
from .options import LOCAL, LabelOptions
from .report import Label, Report

FEATURES = (f"{LOCAL}.label", f"{LOCAL}.feature")


class _Layers:
    """Values by name. Of the files that give one name, the last in name order wins."""

    def __init__(self) -> None:
        self._givers: dict[str, dict[str, str]] = {}
        self._given: dict[str, tuple[str, ...]] = {}

    def put(self, file: str, values: dict[str, str]) -> dict[str, tuple[str, str] | None]:
        """Replace a file's values, and return the winning file and value of each name that it gives or gave."""
        before = self._given.pop(file, ())
        for name in before:
            del self._givers[name][file]
        for name, value in values.items():
            self._givers.setdefault(name, {})[file] = value
        if values:
            self._given[file] = tuple(values)
        winners = {name: max(self._givers[name].items(), default=None) for name in (*before, *values)}
        for name in (name for name, winner in winners.items() if not winner):
            del self._givers[name]
        return winners


class _Notes(NamedTuple):
    """What a report has to say of one file besides its labels."""

    warnings: list[str]
    rejected: set[str]
    expired: set[str]
    last_expiry: float
    next_expiry: float


_NOTHING = _Notes([], set(), set(), -math.inf, math.inf)


class FileIndex:
    def __init__(self, folder: str, options: LabelOptions, boot: str) -> None:
        self._folder = folder
        self._options = options
        self._boot = boot
        self._files: dict[str, Parsed] = {}
        self._notes: dict[str, _Notes] = {}
        self._layers = {name: _Layers() for name in (LOCAL, *FEATURES)}
        self._labels: dict[str, Label] = {}
        self._elements: dict[str, dict[str, str]] = {feature: {} for feature in FEATURES}
        self._changed: dict[str, set[str]] = {feature: set() for feature in FEATURES}

    def put(self, file: str, parsed: Parsed | None, now: float) -> None:
        """Take in a file's new content, or with None, its removal.

        `now` is in epoch seconds, for labels that expire.
        """
        if parsed == self._files.get(file):
            return
        if parsed:
            self._files[file] = parsed
        else:
            del self._files[file]
        self._take_in(file, parsed or Parsed([], []), now)

    def add_to(self, report: Report, now: float) -> dict[str, set[str]]:
        """Add the files to the report, and return the elements of each feature that changed since the last call."""
        for file in [file for file, notes in self._notes.items() if not notes.last_expiry <= now < notes.next_expiry]:
            self._take_in(file, self._files[file], now)
        for dummy, notes in sorted(self._notes.items()):
            for warning in notes.warnings:
                report.warn(warning)
            report.rejected |= notes.rejected
            report.expired |= notes.expired
            report.last_expiry = max(report.last_expiry, notes.last_expiry)
            report.next_expiry = min(report.next_expiry, notes.next_expiry)
        report.labels.update(self._labels)
        for feature, elements in self._elements.items():
            report.features["attributes"][feature] = {"elements": dict(elements)}
        changed = self._changed
        self._changed = {feature: set() for feature in FEATURES}
        return changed

    def _take_in(self, file: str, parsed: Parsed, now: float) -> None:
        path = os.path.join(self._folder, file)
        current = [entry for entry in parsed.entries if entry.is_current(now, self._boot)]
        # Within a file the last line for a name decides, also when it says +no-label or +no-feature.
        deciding = sorted({entry.name: entry for entry in current}.values())
        own = Report(self._options.policy)
        for entry in deciding if LOCAL in self._options.label_sources else ():
            if entry.is_label and self._options.allows(entry.name):
                own.offer(entry.name, Label(entry.value, ""), f"{path}, line {entry.line}")
        for name, winner in self._layers[LOCAL].put(file, own.values()).items():
            if winner:
                self._labels[name] = Label(winner[1], f"{LOCAL}:{winner[0]}")
            else:
                del self._labels[name]
        self._put_elements(FEATURES[0], file, {entry.name: entry.value for entry in deciding if entry.is_label})
        self._put_elements(FEATURES[1], file, {entry.name: entry.value for entry in deciding if entry.is_feature})
        self._notes[file] = _Notes(
            warnings=[f"{path}, line {line}: {text}" for line, text in parsed.problems] + own.warnings,
            rejected=own.rejected,
            expired={full_name(entry.name) for entry in set(parsed.entries) - set(current)},
            last_expiry=max((entry.expires for entry in parsed.entries if entry.expires <= now), default=-math.inf),
            next_expiry=min((entry.expires for entry in current), default=math.inf),
        )
        if self._notes[file] == _NOTHING:
            del self._notes[file]

    def _put_elements(self, feature: str, file: str, values: dict[str, str]) -> None:
        elements = self._elements[feature]
        for name, winner in self._layers[feature].put(file, values).items():
            if elements.get(name) != (winner and winner[1]):
                self._changed[feature].add(name)
            if winner:
                elements[name] = winner[1]
            else:
                del elements[name]
