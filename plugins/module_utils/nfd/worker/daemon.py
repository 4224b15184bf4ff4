"""The life of a running worker: start, reload and exit."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from typing import Callable, NamedTuple

from ...api.node import NodeApi
from ...host.errors import ProvisionError
from ...host.files import make_folder
from ...host.lock import is_changing
from ...host.root import STATE_DIR, Root
from ...kubelet.started import Tracker
from ..labels.collector import Collector
from ..labels.rate_limit import RateLimit
from . import service, state
from .config.config_file import Config
from .events.alarm import Alarm
from .events.cluster_rules import ClusterRules
from .events.loop import Loop
from .occupancy import occupying
from .output import metrics
from .output.exporter import Exporter
from .output.journal import Journal, notify
from .publish.feature_publisher import FeaturePublisher
from .publish.labeller import Labeller
from .publish.node_publisher import NodePublisher
from .publish.none_publisher import NonePublisher
from .publish.prune import prune
from .publish.publisher import Publisher


class DaemonOptions(NamedTuple):
    """What the command line decides."""

    revision: str
    root: Root
    state_dir: str
    features_dir: str | None
    connect: Callable[[], NodeApi]
    node_name: Callable[[], str | None]
    read_config: Callable[[], tuple[str, Config]]
    is_for_this_node: bool


class Daemon:
    def __init__(self, setting: DaemonOptions) -> None:
        self._setting = setting
        self._journal = Journal(setting.state_dir)
        self._metrics = metrics.Metrics()
        self._alarm = Alarm()
        self._tracker = Tracker(setting.root, setting.state_dir, remember=True)
        self._text, self._config = setting.read_config()

    def run(self) -> None:
        setting = self._setting
        self._alarm.listen_for_signals()
        threading.excepthook = self._die_with_thread
        with contextlib.suppress(OSError):
            make_folder(setting.state_dir)
        # With a state folder of its own, it would still fight the service over the same Node.
        folders = [setting.state_dir, *([setting.root.path(STATE_DIR)] if setting.is_for_this_node else [])]
        with contextlib.ExitStack() as held:
            for folder in set(map(os.path.realpath, folders)):
                held.enter_context(occupying(folder))
            while self._serve() == {signal.SIGHUP}:
                self._reload()
        # A playbook that restarts us holds the lock, and an upgrade must move no label.
        if self._config.service.cleanup_on_exit and not is_changing(self._setting.root):
            self._clean_up()

    def _die_with_thread(self, death: threading.ExceptHookArgs) -> None:
        """End the worker because one of its threads has failed.

        A worker that went on without a thread would look well, and miss changes. systemd starts a new one.
        """
        self._journal.say(f"A thread has failed, so the worker ends: {death.exc_value!r}")
        os._exit(1)

    def _serve(self) -> set[int]:
        setting = self._setting
        config = self._config
        chosen = self._config.service
        last = state.load(setting.state_dir)
        collector = Collector(
            setting.root,
            setting.features_dir,
            config.labels,
            self._tracker.current,
            setting.node_name,
        )
        past = last.past(setting.root, chosen.removal_grace)
        limit = RateLimit(chosen.write_burst, with_features=chosen.publish == "nodefeature")
        labeller = Labeller(
            collector, limit, self._publisher(last), setting.state_dir, last, past, self._journal, self._metrics
        )
        path = chosen.metrics_file or os.path.join(setting.state_dir, metrics.FILE)
        exporter = Exporter(self._metrics, path, chosen.metrics_address, chosen.metrics_port)
        follows = chosen.cluster_rules and chosen.publish == "node"
        cluster = ClusterRules(setting.connect if follows else None, self._alarm.ring, setting.state_dir, collector)
        loop = Loop(setting.root, self._tracker, labeller, cluster, exporter, self._journal, self._metrics)
        with contextlib.closing(loop):
            signals = loop.run(config.sleep_interval, self._alarm, service.status(setting.revision, self._text))
        exporter.remove_file()
        return signals

    def _publisher(self, last: state.State) -> Publisher | None:
        chosen = self._config.service
        connect = self._setting.connect
        if chosen.publish == "node":
            return NodePublisher(connect, self._alarm.ring)
        if chosen.publish == "nodefeature":
            return FeaturePublisher(connect, self._alarm.ring, self._config, chosen.namespace)
        if last.labels or last.namespace:
            return NonePublisher(connect, self._alarm.ring, self._setting.state_dir, last)
        self._metrics.values["in_sync"] = 1
        return None

    def _reload(self) -> None:
        notify("RELOADING=1")
        try:
            self._text, self._config = self._setting.read_config()
            self._journal.say("Reloaded the config.")
        except (ProvisionError, OSError) as error:
            self._journal.say(f"The new config is refused, so the old one stays. {error}")

    def _clean_up(self) -> None:
        chosen = self._config.service
        if chosen.publish != "none":
            pruned = prune(self._setting.connect(), self._setting.state_dir, [chosen.namespace])
            self._journal.say(f"Cleaned up on exit: {' '.join([*pruned.objects, *pruned.labels]) or 'nothing'}")
