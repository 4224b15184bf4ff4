"""Bring the cluster's rules to the collector, and keep them for the next start."""

from __future__ import annotations

import contextlib
from typing import Callable

from ....api.node import NodeApi
from ....api.rule_objects import RuleFollower
from ...labels import cluster_rules
from ...labels.collector import Collector


class ClusterRules:
    def __init__(
        self, connect: Callable[[], NodeApi] | None, wake: Callable[[], None], state_dir: str, collector: Collector
    ) -> None:
        """Start to follow the cluster's rules, from those that were saved.

        With no way to `connect`, the rules are not followed, and what was kept of them goes.
        """
        self._state_dir = state_dir
        self._collector = collector
        self._follower = RuleFollower(connect, wake) if connect else None
        self._saved = cluster_rules.load(state_dir)
        collector.cluster_specs = self._saved if connect else None

    def has_news(self) -> bool:
        specs = self._follower.specs if self._follower else None
        if specs is None or specs is self._collector.cluster_specs:
            return False
        self._collector.cluster_specs = specs
        return True

    def save(self) -> None:
        specs = self._collector.cluster_specs
        with contextlib.suppress(OSError):
            if specs is not self._saved and specs != self._saved:
                cluster_rules.save(self._state_dir, specs)
            self._saved = specs

    def problems(self) -> list[str]:
        if not (self._follower and self._follower.problem):
            return []
        return [
            f"Cannot follow the cluster's rules, so their last results stay. {self._follower.problem} "
            "The playbook kubenode.provision.nfd_cluster sets up their CRD and the access."
        ]

    def close(self) -> None:
        self.save()
        if self._follower:
            self._follower.close()
