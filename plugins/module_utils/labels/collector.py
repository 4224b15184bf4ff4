"""From the machine, features.d and rules to labels. The worker and the facts both use this."""

from __future__ import annotations

import os
import time
from functools import partial
from typing import Any, Callable, Collection, NamedTuple

from ..api.prefix import full_name
from ..discovery.scanner import Scanner
from ..host import proc
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..kubelet import layout
from ..kubelet.started import Start, Tracker
from ..label_files import file_format
from ..label_files.folder import FEATURES_DIR, Folder
from ..rules import engine
from ..rules.rule import Rule
from . import custom
from .grace import Grace
from .options import CUSTOM, LOCAL, Options
from .report import Label, Report


class Past(NamedTuple):
    """What a worker has seen before, which decides the labels that stay although they are not found."""

    labels: dict[str, Label]
    grace: Grace


class Collector:
    """Scans the machine when asked to, and reads the folders for every report."""

    def __init__(
        self,
        root: Root,
        features_dir: str | None,
        options: Options,
        kubelet: Callable[[], Start],
        node_name: Callable[[], str | None],
    ) -> None:
        self.scanner = Scanner(root, options.feature_sources, options.settings, node_name, kubelet)
        self.label_files = Folder(features_dir or root.path(FEATURES_DIR), file_format.parse, file_format.MAX_SIZE)
        self.rule_files = custom.rule_folder(root)
        self._planned_files = root.planned_in(FEATURES_DIR)
        self._options = options
        self._boot = proc.boot_id(root)

    def report(self, being_written: Collection[str] = (), past: Past | None = None) -> Report:
        report = Report(self._options.policy)
        now = time.monotonic()
        self._add_machine(report)
        if LOCAL in self._options.feature_sources and self._read(report, self.label_files, LOCAL, being_written):
            files = self._with_planned(self.label_files.files)
            self._add_label_files(report, past.grace.add_files(files, report, now) if past else files)
        rules: list[tuple[str, Rule]] = []
        if CUSTOM in self._options.label_sources:
            rules += [(f"{CUSTOM}:built-in", rule) for rule in custom.BUILT_IN]
            rules += [(f"{CUSTOM}:sources.custom", rule) for rule in self._options.custom_rules]
            if self._read(report, self.rule_files, f"{CUSTOM}:custom.d", being_written):
                found = self.rule_files.files
                rules += [(f"{CUSTOM}:custom.d:{name}", rule) for name in found for rule in found[name]]
        self._add_rules(report, rules + [("rule", rule) for rule in self._options.rules])
        if past:
            report.keep_last_good(past.labels)
            past.grace.add_labels(past.labels, report, now)
        return report

    def _with_planned(self, files: dict[str, file_format.Parsed]) -> dict[str, file_format.Parsed]:
        """The root may show the machine as a plan would leave it."""
        if not self._planned_files:
            return files
        planned = {name: file_format.parse((text or "").encode()) for name, text in self._planned_files.items()}
        return dict(sorted({**files, **planned}.items()))

    def _add_machine(self, report: Report) -> None:
        for reading in self.scanner.readings.values():
            for warning in reading.warnings:
                report.warn(warning)
            if not reading.whole:
                report.unread.add(reading.feature)
            if reading.elements is not None:
                report.features[reading.kind][reading.feature] = {"elements": reading.elements}
            if reading.feature.partition(".")[0] in self._options.label_sources:
                for name, value in reading.labels.items():
                    self._offer(report, name, Label(value, reading.feature), reading.feature)

    def _read(self, report: Report, folder: Folder[Any], origin: str, being_written: Collection[str]) -> bool:
        try:
            folder.read(being_written)
        except (OSError, ProvisionError) as error:
            report.unread.add(origin)
            report.warn(f"Cannot read {folder.path}: {f'{error.strerror}.' if isinstance(error, OSError) else error}")
            return False
        report.busy |= bool(folder.busy) or not folder.is_steady
        report.unread |= {f"{origin}:{name}" for name in folder.unknown()} if folder.is_steady else {origin}
        for name, why in folder.failed.items():
            report.warn(f"Cannot use {folder.path}/{name}: {why}")
        return True

    def _add_label_files(self, report: Report, files: dict[str, file_format.Parsed]) -> None:
        now = time.time()
        wanted = LOCAL in self._options.label_sources
        elements: dict[str, dict[str, str]] = {"label": {}, "feature": {}}
        for file_name, parsed in files.items():
            path = os.path.join(self.label_files.path, file_name)
            for line, text in parsed.problems:
                report.warn(f"{path}, line {line}: {text}")
            current = [entry for entry in parsed.entries if entry.is_current(now, self._boot)]
            if len(current) < len(parsed.entries):
                report.expired |= {full_name(entry.name) for entry in set(parsed.entries) - set(current)}
            report.next_expiry = min([report.next_expiry, *(entry.expires for entry in current)])
            # Within a file the last line for a name decides, also when it says +no-label or +no-feature.
            for entry in sorted({entry.name: entry for entry in current}.values()):
                if entry.is_feature:
                    elements["feature"][entry.name] = entry.value
                if entry.is_label:
                    elements["label"][entry.name] = entry.value
                if entry.is_label and wanted:
                    self._offer(
                        report, entry.name, Label(entry.value, f"{LOCAL}:{file_name}"), f"{path}, line {entry.line}"
                    )
        for name, found in elements.items():
            report.features["attributes"][f"{LOCAL}.{name}"] = {"elements": found}

    def _add_rules(self, report: Report, placed: list[tuple[str, Rule]]) -> None:
        rules = [rule for dummy, rule in placed]
        kinds = {origin.partition(":")[0] for origin in report.unread}
        unread = report.unread | ({f"{LOCAL}.label", f"{LOCAL}.feature"} if LOCAL in kinds else set())
        doubts = custom.in_doubt(rules, unread, rules_missing=CUSTOM in kinds)
        for (place, rule), result, doubtful in zip(placed, engine.run(rules, report.features), doubts):
            origin = f"{place}:{rule.name}"
            if doubtful and rule.labels.template:
                report.unread.add(origin)
            elif doubtful:
                report.undecided |= {(origin, full_name(name)) for name in rule.labels.fixed}
            for problem in result.problems:
                report.warn(f"{origin}: {problem}")
            for name, value in result.labels.items():
                # Rules that stand in for an nfd-master's are not bound by the worker's white list.
                if place == "rule":
                    report.offer(name, Label(value, origin), origin)
                else:
                    self._offer(report, name, Label(value, origin), origin)

    def _offer(self, report: Report, name: str, label: Label, where: str) -> None:
        if self._options.allowed.search(name.rpartition("/")[2]):
            report.offer(name, label, where)


def collect(
    root: Root,
    options: Options,
    past: Past | None = None,
    *,
    features_dir: str | None = None,
    state_dir: str | None = None,
    node_name: Callable[[], str | None] | None = None,
    kubelet: Start | None = None,
) -> Report:
    """Report once, and change nothing. What is not given is found on the machine at `root`."""
    tracker = Tracker(root, state_dir or root.path(STATE_DIR))
    tracker.poll()
    current = (lambda: kubelet) if kubelet else tracker.current
    collector = Collector(root, features_dir, options, current, node_name or partial(layout.node_name, root))
    collector.scanner.scan()
    report = collector.report(past=past)
    for folder in (collector.label_files, collector.rule_files):
        for name in sorted(folder.busy):
            report.warn(f"{folder.path}/{name} is open for writing, so it is left out.")
    return report
