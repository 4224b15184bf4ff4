"""From the machine and features.d to labels. The worker and the facts both use this."""

from __future__ import annotations

import math
import os
import time
from typing import Any, Callable, Collection, NamedTuple

from ..discovery.catalog import SOURCES
from ..discovery.source import Feature, Machine
from ..host import proc
from ..host.errors import ProvisionError
from ..host.lock import is_changing
from ..host.root import Root
from ..kubelet.started import Tracker
from . import names
from .folder import FEATURES_DIR, Contents, Folder
from .options import LOCAL, Options


class Label(NamedTuple):
    value: str
    origin: str
    """A feature such as `memory.swap`, or `local:` and a file's name."""


class Report:
    def __init__(self) -> None:
        self.labels: dict[str, Label] = {}
        self.features: dict[str, dict[str, Any]] = {"flags": {}, "attributes": {}, "instances": {}}
        self.warnings: list[str] = []
        self.unread: set[str] = set()
        """The origins that we know nothing of now. Their labels are unknown, not gone."""
        self.busy = False
        self.next_expiry = math.inf

    def values(self) -> dict[str, str]:
        return {name: label.value for name, label in sorted(self.labels.items())}

    def keep_last_good(self, previous: dict[str, Label]) -> None:
        for name, label in previous.items():
            if label.origin in self.unread or label.origin.partition(":")[0] in self.unread:
                current = self.labels.get(name)
                if current is None or _rank(current) < _rank(label):
                    self.labels[name] = label


class _Reading(NamedTuple):
    found: Any
    warnings: list[str]


class Collector:
    """Reads the machine when asked to, and features.d for every report."""

    def __init__(
        self,
        root: Root,
        features_dir: str | None,
        options: Options,
        tracker: Tracker,
        node_name: Callable[[], str | None],
    ) -> None:
        self.folder = Folder(features_dir or root.path(FEATURES_DIR))
        self._root, self._options, self._tracker, self._node_name = root, options, tracker, node_name
        self._boot = proc.boot_id(root)
        self._features = {
            f"{source}.{feature.name}": feature
            for source, features in SOURCES.items()
            if source in options.feature_sources
            for feature in features
        }
        self._readings: dict[str, _Reading] = {}

    def read_machine(self, only: str | None = None) -> bool:
        """Read every feature again, or just one. Return whether anything differs."""
        if self._readings and is_changing(self._root):
            return False  # What a change of ours has done so far may yet be undone.
        before = dict(self._readings)
        for name, feature in self._features.items():
            if only in (None, name):
                self._readings[name] = self._read(name, feature)
        return self._readings != before

    def report(self, being_written: Collection[str] = ()) -> Report:
        report = Report()
        for origin, (found, warnings) in self._readings.items():
            feature, source = self._features[origin], origin.partition(".")[0]
            report.warnings += warnings
            if found is None:
                report.unread.add(origin)
                continue
            report.features[feature.kind][origin] = {"elements": _elements(feature.kind, found)}
            for name, value in feature.labels(found).items():
                self._offer(report, source, f"{source}-{name}", Label(value, origin), origin)
        if LOCAL in self._options.feature_sources:
            try:
                self._add_files(report, self.folder.read(being_written))
            except OSError as error:
                report.unread.add(LOCAL)
                report.warnings.append(f"Cannot read {self.folder.path}: {error.strerror}.")
        return report

    def _read(self, name: str, feature: Feature) -> _Reading:
        warnings: list[str] = []
        try:
            return _Reading(
                feature.read(Machine(self._root, self._node_name, self._tracker.current, warnings.append)), warnings
            )
        except (OSError, ValueError, IndexError, ProvisionError) as error:
            return _Reading(None, [f"Cannot discover {name}: {error}"])

    def _add_files(self, report: Report, contents: Contents) -> None:
        now = time.time()
        elements: dict[str, dict[str, str]] = {"label": {}, "feature": {}}
        report.busy = bool(contents.busy)
        report.unread |= {f"{LOCAL}:{name}" for name in {*contents.busy, *contents.failed} - set(contents.files)}
        report.warnings += [
            f"Cannot read {os.path.join(self.folder.path, name)}: {why}." for name, why in contents.failed.items()
        ]
        for file_name, parsed in contents.files.items():
            path = os.path.join(self.folder.path, file_name)
            report.warnings += [f"{path}, line {line}: {text}" for line, text in parsed.problems]
            current = [entry for entry in parsed.entries if entry.is_current(now, self._boot)]
            report.next_expiry = min([report.next_expiry, *(entry.expires for entry in current)])
            # Within a file the last line for a name decides, also when it says +no-label or +no-feature.
            for entry in sorted({entry.name: entry for entry in current}.values()):
                if entry.is_feature:
                    elements["feature"][entry.name] = entry.value
                if entry.is_label:
                    elements["label"][entry.name] = entry.value
                    self._offer(
                        report,
                        LOCAL,
                        entry.name,
                        Label(entry.value, f"{LOCAL}:{file_name}"),
                        f"{path}, line {entry.line}",
                    )
        for name, found in elements.items():
            report.features["attributes"][f"{LOCAL}.{name}"] = {"elements": found}

    def _offer(self, report: Report, source: str, name: str, label: Label, where: str) -> None:
        if source in self._options.label_sources and self._options.allowed.search(name.rpartition("/")[2]):
            fault = names.problem(name, label.value)
            if fault:
                report.warnings.append(f"{where}: {fault}")
            else:
                report.labels[names.full_name(name)] = label


def collect(
    root: Root, features_dir: str | None, options: Options, state_dir: str, node_name: Callable[[], str | None]
) -> Report:
    """Report once, and change nothing."""
    tracker = Tracker(root, state_dir)
    tracker.poll()
    collector = Collector(root, features_dir, options, tracker, node_name)
    collector.read_machine()
    report = collector.report()
    if report.busy:
        report.warnings.append(f"A file in {collector.folder.path} is open for writing, so its labels are left out.")
    return report


def _rank(label: Label) -> tuple[bool, str]:
    """Files override the machine, and later files earlier ones."""
    return label.origin.startswith(f"{LOCAL}:"), label.origin


def _elements(kind: str, found: Any) -> object:
    if kind == "instances":
        return [{"attributes": attributes} for attributes in found]
    return {name: {} for name in found} if kind == "flags" else found
