"""From the machine, features.d and rules to labels. The worker and the facts both use this."""

from __future__ import annotations

import time
from functools import partial
from typing import Any, Callable, Collection, NamedTuple

from ...host import proc
from ...host.errors import ProvisionError
from ...host.root import STATE_DIR, Root
from ...kubelet import layout
from ...kubelet.started import Start, Tracker
from ..discovery.scanner import Reading, Scanner
from ..label_files import file_format
from ..label_files.folder import FEATURES_DIR, Folder
from ..rules.rule import MAX_RULES, Rule
from . import cluster_rules, custom
from .cluster_rules import CLUSTER, RuleObject, Specs
from .file_index import FileIndex
from .grace import Grace
from .options import CUSTOM, LOCAL, LabelOptions
from .report import Label, Report
from .rule_set import INVENTORY, RuleSet

# Rules that do not fit in this run in the next report, so that they hold up neither a label nor the kubelet's boot.
_RULE_SECONDS = 0.1
_RULE_SECONDS_AT_FIRST = 1.0
_RULE_SECONDS_ONCE = 20.0
_LONG_OPEN_SECONDS = 3


class Past(NamedTuple):
    """What a worker has seen before, which decides the labels that stay although they are not found."""

    labels: dict[str, Label]
    grace: Grace


class Collector:
    """Scans the machine when asked to. Each report does only the work that has changed since the last."""

    def __init__(
        self,
        root: Root,
        features_dir: str | None,
        options: LabelOptions,
        kubelet: Callable[[], Start],
        node_name: Callable[[], str | None],
    ) -> None:
        self.scanner = Scanner(root, options.feature_sources, options.settings, node_name, kubelet)
        self.label_files = Folder(features_dir or root.path(FEATURES_DIR), file_format.parse, file_format.MAX_SIZE)
        self.rule_files = custom.rule_folder(root)
        self.cluster_specs: Specs | None = None
        """Set this to the cluster's rules, once they are known."""
        self._options = options
        # The root may show the machine as a plan would leave it.
        planned = root.planned_in(FEATURES_DIR).items()
        self._planned_files = {name: file_format.parse((text or "").encode()) for name, text in planned}
        self._index = FileIndex(self.label_files.path, options, proc.boot_id(root))
        self._held_files: Collection[str] = ()
        self._objects: dict[str, RuleObject] = {}
        self._taken_specs: Specs = {}
        self._rule_set: RuleSet | None = None
        self._readings: dict[tuple[str, str], Reading] = {}
        self._of_machine = Report()
        self._was_read: dict[str, bool] = {}

    def report(
        self,
        being_written: Collection[str] = (),
        past: Past | None = None,
        touched: Collection[str] | None = None,
        rule_seconds: float | None = None,
    ) -> Report:
        """Return the labels and features that the machine, the label files and the rules give now.

        `touched` has the path of every file that may have changed since the last report, if that is known.
        """
        report = Report(self._options.policy)
        now = time.monotonic()
        self._add_machine(report)
        if LOCAL in self._options.feature_sources and self._read(
            report, self.label_files, LOCAL, being_written, touched
        ):
            self._add_label_files(report, past, now)
        if CUSTOM in self._options.label_sources:
            self._read(report, self.rule_files, f"{CUSTOM}:custom.d", being_written, touched)
        usual_seconds = _RULE_SECONDS if self._rule_set else _RULE_SECONDS_AT_FIRST
        rule_set = self._current_rules(report)
        rule_set.add_to(report, usual_seconds if rule_seconds is None else rule_seconds)
        if not rule_set.engine.is_finished:
            if not rule_set.engine.resumes_at:
                report.warn("The rules take so long that some have yet to run. Make them simpler, or use fewer.")
            report.next_release = min(report.next_release, max(now, rule_set.engine.resumes_at))
        if past:
            report.keep_last_good(past.labels)
            past.grace.add_labels(past.labels, report, now)
        report.keep_within_limits(past.labels if past else {})
        return report

    def _note_change(self, feature: str, elements: Collection[str] | None = None) -> None:
        if self._rule_set:
            self._rule_set.engine.note_change(feature, elements)

    def _add_machine(self, report: Report) -> None:
        changed = [key for key, reading in self.scanner.readings.items() if reading is not self._readings.get(key)]
        for feature, dummy in changed:
            self._note_change(feature)
        if changed:
            self._readings = dict(self.scanner.readings)
            self._of_machine = _machines_report(self._readings.values(), self._options)
        report.begin_with(self._of_machine)

    def _read(
        self,
        report: Report,
        folder: Folder[Any],
        origin: str,
        being_written: Collection[str],
        touched: Collection[str] | None,
    ) -> bool:
        try:
            folder.read(being_written, touched)
            is_read = True
        except (OSError, ProvisionError) as error:
            is_read = False
            report.unread.add(origin)
            report.warn(f"Cannot read {folder.path}: {f'{error.strerror}.' if isinstance(error, OSError) else error}")
        if is_read != self._was_read.get(origin, True):
            self._rule_set = None
        self._was_read[origin] = is_read
        if is_read:
            _add_faults(report, folder, origin)
        return is_read

    def _add_label_files(self, report: Report, past: Past | None, now: float) -> None:
        changes = {**self.label_files.take_changes(), **self._planned_files}
        held = past.grace.held_files(changes, report, now) if past else {}
        date = time.time()
        for name in dict.fromkeys([*sorted(changes), *held, *self._held_files]):
            self._index.put(
                name, held.get(name) or self._planned_files.get(name) or self.label_files.files.get(name), date
            )
        self._held_files = held
        for feature, elements in self._index.add_to(report, date).items():
            if elements:
                self._note_change(feature, elements)

    def _current_rules(self, report: Report) -> RuleSet:
        files = self.rule_files.take_changes()
        objects = self._options.follows_cluster and self._take_in_cluster(report)
        if files or objects or not self._rule_set:
            self._rule_set = RuleSet(self._placed_rules(), self._options)
        return self._rule_set

    def _take_in_cluster(self, report: Report) -> bool:
        """Take in the cluster's rules, note their faults in the report, and return whether they have changed."""
        specs = self.cluster_specs
        if specs is None:
            report.unread.add(CLUSTER)
            return False
        has_changed = specs is not self._taken_specs and specs != self._taken_specs
        if has_changed:
            same = {name for name in specs if name in self._taken_specs and specs[name] == self._taken_specs[name]}
            self._objects = {
                name: self._objects[name] if name in same else cluster_rules.parse(name, specs[name]) for name in specs
            }
        self._taken_specs = specs
        for each in self._objects.values():
            report.unread.update(each.faults)
            for fault in each.faults.values():
                report.warn(fault)
        if self._cluster_is_over_limit():
            report.unread.add(CLUSTER)
            report.warn(f"The cluster has over {MAX_RULES} rules, which is the limit. Use fewer.")
        return has_changed

    def _cluster_is_over_limit(self) -> bool:
        return sum(len(each.rules) for each in self._objects.values()) > MAX_RULES

    def _placed_rules(self) -> list[tuple[str, Rule]]:
        rules: list[tuple[str, Rule]] = []
        if CUSTOM in self._options.label_sources:
            rules += [(f"{CUSTOM}:built-in", rule) for rule in custom.BUILT_IN]
            rules += [(f"{CUSTOM}:sources.custom", rule) for rule in self._options.custom_rules]
            files = self.rule_files.files
            in_order = sorted(files, key=lambda name: name.split("/"))
            rules += [(f"{CUSTOM}:custom.d:{name}", rule) for name in in_order for rule in files[name]]
        objects = {} if self._cluster_is_over_limit() else self._objects
        rules += [(f"{CLUSTER}:{name}", rule) for name in sorted(objects) for rule in objects[name].rules]
        return rules + [(INVENTORY, rule) for rule in self._options.rules]


def _machines_report(readings: Collection[Reading], options: LabelOptions) -> Report:
    report = Report(options.policy)
    for reading in readings:
        for warning in reading.warnings:
            report.warn(warning)
        if not reading.whole:
            report.unread.add(reading.feature)
        if reading.elements is not None:
            report.features[reading.kind][reading.feature] = {"elements": reading.elements}
        for name, value in reading.labels.items() if reading.feature.partition(".")[0] in options.label_sources else ():
            if options.allows(name):
                report.offer(name, Label(value, reading.feature), reading.feature)
    return report


def _add_faults(report: Report, folder: Folder[Any], origin: str) -> None:
    report.busy |= bool(folder.busy) or not folder.is_steady
    report.unread |= {f"{origin}:{name}" for name in folder.unknown()} if folder.is_steady else {origin}
    for name, why in sorted(folder.failed.items()):
        report.warn(f"Cannot use {folder.path}/{name}: {why}")
    for name, since in folder.busy.items():
        if time.monotonic() - since >= _LONG_OPEN_SECONDS:
            report.open_files += 1
            report.warn(f"{folder.path}/{name} stays open for writing, so its labels may be stale. Have it closed.")


def collect(
    root: Root,
    options: LabelOptions,
    past: Past | None = None,
    *,
    features_dir: str | None = None,
    state_dir: str | None = None,
    node_name: Callable[[], str | None] | None = None,
    kubelet: Start | None = None,
    cluster_specs: Specs | None = None,
) -> Report:
    """Report once, and change nothing. What is not given is found on the machine at `root`."""
    state_dir = state_dir or root.path(STATE_DIR)
    tracker = Tracker(root, state_dir)
    tracker.poll()
    current = (lambda: kubelet) if kubelet else tracker.current
    collector = Collector(root, features_dir, options, current, node_name or partial(layout.node_name, root))
    collector.cluster_specs = cluster_rules.load(state_dir) if cluster_specs is None else cluster_specs
    collector.scanner.scan()
    report = collector.report(past=past, rule_seconds=_RULE_SECONDS_ONCE)
    for folder in (collector.label_files, collector.rule_files):
        for name in sorted(folder.busy):
            report.warn(f"{folder.path}/{name} is open for writing, so it is left out.")
    return report
