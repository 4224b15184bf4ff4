"""The command line of kubenode-nfd-worker."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
from typing import Sequence

from ..api.node import NodeApi
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..kubelet import layout
from ..kubelet.started import Tracker
from ..labels import options
from ..labels.collector import Collector, collect
from ..labels.folder import FEATURES_DIR
from ..labels.report import Report
from . import state
from .loop import Worker
from .publisher import NodePublisher, prune

_COMMANDS = {
    "run": "watch the node and keep its labels published",
    "labels": "print the node's labels as one JSON object",
    "status": "show each label with its origin, and what was left out",
    "prune": "remove every label that this worker published",
}
_FLAGS = {
    "--config": f"an nfd-worker.conf (default: {options.CONFIG_FILE}, if it exists)",
    "--kubeconfig": "the credentials to use (default: the kubelet's)",
    "--node-name": "the Node to label (default: the one named in the credentials)",
    "--root": "the folder that holds the machine's /proc, /sys, /etc and /var (default: /)",
    "--features-dir": f"the folder of label files (default: {FEATURES_DIR})",
    "--state-dir": f"where the worker keeps its state (default: {STATE_DIR})",
}


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="kubenode-nfd-worker",
        description="Publish this node's features as labels on its Node.",
        epilog="Default paths are below --root. Paths that you give are used as they are.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, epilog=parser.epilog)
        for flag, meaning in _FLAGS.items():
            command.add_argument(flag, help=meaning)
    flags = parser.parse_args(arguments)
    try:
        getattr(_Commands(flags), flags.command)()
    except (ProvisionError, OSError) as error:
        _log(f"kubenode-nfd-worker: {error}")
        return 1
    return 0


class _Commands:
    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags = flags
        self._root = Root.checked(flags.root or "/")
        self._state_dir: str = flags.state_dir or self._root.path(STATE_DIR)

    def run(self) -> None:
        chosen = self._options()
        tracker = Tracker(self._root, self._state_dir, remember=True)
        collector = Collector(self._root, self._flags.features_dir, chosen, tracker, self._node_name)
        publisher = NodePublisher(self._connect) if chosen.publish else None
        stop, signalled = os.pipe()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *dummy: os.write(signalled, b"."))
        Worker(self._root, self._state_dir, tracker, collector, publisher, _log).run(chosen.sleep_interval, stop)

    def labels(self) -> None:
        report = self._report()
        for warning in report.warnings:
            _log(warning)
        sys.stdout.write(json.dumps(report.values(), indent=2) + "\n")

    def status(self) -> None:
        report, last = self._report(), state.load(self._state_dir)
        found = set(report.labels)
        report.keep_last_good(last.labels)
        rows = [("LABEL", "FROM", "STATE")]
        for name, label in sorted({**last.labels, **report.labels}.items()):
            if name not in report.labels:
                verdict = "published, but no longer found"
            elif name not in found:
                verdict = "kept, because its origin cannot be read"
            elif name in last.left_out:
                verdict = f"left out: {last.left_out[name]}"
            else:
                verdict = (
                    "published" if name in last.labels and last.labels[name].value == label.value else "not published"
                )
            rows.append((f"{name}={label.value}", label.origin, verdict))
        widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
        lines = [f"{label:{widths[0]}}  {origin:{widths[1]}}  {verdict}" for label, origin, verdict in rows]
        text = "\n".join([*lines, *(f"Warning: {warning}" for warning in report.warnings), ""])
        sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))

    def prune(self) -> None:
        for name in prune(self._connect(), self._state_dir):
            sys.stdout.write(f"Removed {name}\n")

    def _options(self) -> options.Options:
        if not self._flags.config:
            return options.installed(self._root)
        return options.from_text(Root().read(self._flags.config), self._flags.config)

    def _report(self) -> Report:
        return collect(self._root, self._flags.features_dir, self._options(), self._state_dir, self._node_name)

    def _node_name(self) -> str | None:
        return self._flags.node_name or layout.node_name(self._root, self._flags.kubeconfig)

    def _connect(self) -> NodeApi:
        return NodeApi(layout.kubeconfig(self._root, self._flags.kubeconfig), self._flags.node_name)


def _log(message: str) -> None:
    sys.stderr.write(message + "\n")
    sys.stderr.flush()
