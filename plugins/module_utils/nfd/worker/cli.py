"""The command line of kubenode-nfd-worker."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sys
from typing import Sequence

from ...api.node import NodeApi
from ...host.errors import ProvisionError
from ...host.root import STATE_DIR, Root
from ...kubelet import layout
from ..label_files.folder import FEATURES_DIR
from ..labels.collector import Past, collect
from ..labels.report import Report
from . import state
from .config import config_file, service_options
from .daemon import Daemon, DaemonOptions
from .occupancy import occupying
from .output import status
from .output.journal import Journal
from .publish.feature_publisher import namespace
from .publish.prune import prune

CLEANUP_VARIABLE = "KUBENODE_CLEANUP_ON_EXIT"
_COMMANDS = {
    "run": "watch the node and keep its labels published",
    "labels": "print the node's labels as one JSON object",
    "status": "show each label with its origin, and what was left out",
    "prune": "remove every label that this worker published",
}
_FLAGS = {
    "--config": f"an nfd-worker.conf (default: {config_file.CONFIG_FILE}, if it exists)",
    "--kubeconfig": "the credentials to use (default: the kubelet's)",
    "--node-name": "the Node to label (default: the one named in the credentials)",
    "--root": "the folder that holds the machine's /proc, /sys, /etc and /var (default: /)",
    "--features-dir": f"the folder of label files (default: {FEATURES_DIR})",
    "--state-dir": f"where the worker keeps its state (default: {STATE_DIR})",
    "--publish": "node, nodefeature or none (default: the config's, else node)",
    "--namespace": "where the NodeFeature belongs (default: the config's, the service account's, KUBERNETES_NAMESPACE)",
}
_RUN_FLAGS = {
    "--metrics-file": "a .prom file to keep the metrics in (default: metrics.prom in the state folder)",
    "--metrics-port": "a port to serve /metrics on (default: none)",
    "--metrics-address": "the address of that port (default: 127.0.0.1)",
}


def main(arguments: Sequence[str], revision: str) -> int:
    parser = argparse.ArgumentParser(
        prog="kubenode-nfd-worker",
        description="Publish this node's features as labels on its Node.",
        epilog="Default paths are below --root. Paths that you give are used as they are.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, epilog=parser.epilog)
        for flag, meaning in {**_FLAGS, **(_RUN_FLAGS if name == "run" else {})}.items():
            command.add_argument(flag, help=meaning)
    commands.choices["run"].add_argument(
        "--cleanup-on-exit", nargs="?", const="true", help=f"prune when stopped (default: ${CLEANUP_VARIABLE}, else no)"
    )
    commands.choices["prune"].add_argument("--check", "--dry-run", action="store_true", help="only say what would go")
    flags = parser.parse_args(arguments)
    try:
        getattr(_Commands(flags, revision), flags.command)()
    except (ProvisionError, OSError) as error:
        Journal().say(f"kubenode-nfd-worker: {error}")
        return 1
    return 0


class _Commands:
    def __init__(self, flags: argparse.Namespace, revision: str) -> None:
        self._revision = revision
        self._flags = flags
        self._root = Root.checked(flags.root or "/")
        self._state_dir: str = flags.state_dir or self._root.path(STATE_DIR)

    def run(self) -> None:
        setting = DaemonOptions(
            revision=self._revision,
            root=self._root,
            state_dir=self._state_dir,
            features_dir=self._flags.features_dir,
            connect=self._connect,
            node_name=self._node_name,
            read_config=self._config,
            is_for_this_node=not self._flags.node_name,
        )
        Daemon(setting).run()

    def labels(self) -> None:
        report = self._report(self._config()[1])
        Journal().say_once("discovery", report.warnings)
        sys.stdout.write(json.dumps(report.facts()["labels"], indent=2) + "\n")

    def status(self) -> None:
        chosen = self._config()[1]
        last = state.load(self._state_dir)
        report = self._report(chosen, last.past(self._root, chosen.service.removal_grace))
        sys.stdout.buffer.write(status.table(report, last).encode("utf-8", "backslashreplace"))

    def prune(self) -> None:
        check: bool = self._flags.check
        with contextlib.nullcontext() if check else occupying(self._state_dir):
            pruned = prune(self._connect(), self._state_dir, [self._config()[1].service.namespace], check)
        for name in [*pruned.objects, *pruned.labels]:
            sys.stdout.write(f"{'Would remove' if check else 'Removed'} {name}\n")

    def _config(self) -> tuple[str, config_file.Config]:
        """Return the config's text, and its options with the environment and the flags over them."""
        path = self._flags.config
        text = Root().read(path) if path else self._root.read_optional(config_file.CONFIG_FILE) or ""
        chosen = config_file.from_text(text, path or config_file.CONFIG_FILE)
        given = [("cleanup_on_exit", os.environ.get(CLEANUP_VARIABLE) or None, CLEANUP_VARIABLE)]
        given += [
            (key, getattr(self._flags, key, None), f"--{key.replace('_', '-')}") for key in chosen.service._fields
        ]
        service = chosen.service._replace(
            **{key: service_options.check(key, value, where) for key, value, where in given if value is not None}
        )
        if service.publish == "nodefeature" and self._flags.command in ("run", "prune"):
            service = service._replace(namespace=namespace(self._root, service.namespace))
        return text, chosen._replace(service=service)

    def _report(self, chosen: config_file.Config, past: Past | None = None) -> Report:
        return collect(
            self._root,
            chosen.labels,
            past,
            features_dir=self._flags.features_dir,
            state_dir=self._state_dir,
            node_name=self._node_name,
        )

    def _node_name(self) -> str | None:
        return self._flags.node_name or layout.node_name(self._root, self._flags.kubeconfig)

    def _connect(self) -> NodeApi:
        return NodeApi(layout.kubeconfig(self._root, self._flags.kubeconfig), self._flags.node_name)
