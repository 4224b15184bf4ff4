"""Which of the inventory's hosts are nodes, and what the inventory sets for the whole run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Mapping

from ...module_utils.host.errors import ProvisionError, quoted, some
from .report.review import hosts_of_each

FOR_THE_WHOLE_RUN = ("kubenode_approved_plan", "kubenode_plan_file", "kubenode_max_down", "kubenode_rollback_run")
_KUBESPRAY_GROUPS = ("kube_control_plane", "kube_node", "k8s_cluster")
Groups = Mapping[str, Collection[str]]


class Choice:
    def __init__(self, groups: Groups, match: Callable[[str], Collection[str]]) -> None:
        """`match` gives the hosts of a pattern."""
        node_groups = [name for name in _KUBESPRAY_GROUPS if name in groups]
        self._by_default = {host for name in node_groups for host in groups[name]} if node_groups else None
        self._hosts_of = functools.cache(lambda pattern: set(match(pattern)))

    def is_node(self, host: str, pattern: object) -> bool:
        """Return whether a host is one to work on. `pattern` is its `kubenode_hosts`."""
        if pattern is None:
            return self._by_default is None or host in self._by_default
        return host in self._hosts_of(joined(pattern))

    def lock_hosts(self, groups: Groups, pattern_of: Callable[[str], object]) -> list[str]:
        """Return the hosts that have the lock of every run of the inventory, whatever hosts that run has chosen.

        Where no group says which hosts are the cluster's, only `kubenode_hosts` does.
        """
        for name in ("kube_control_plane", "etcd"):
            if groups.get(name):
                return list(groups[name])
        nodes = (host for host in groups["all"] if self.is_node(host, None if self._by_default else pattern_of(host)))
        return list(itertools.islice(nodes, 1))

    def nodes(self, patterns: Mapping[str, object]) -> list[str]:
        """Return the nodes among these hosts, and refuse a pattern that matches no host of the inventory."""
        for host, pattern in patterns.items():
            if pattern is not None and not self._hosts_of(joined(pattern)):
                raise ProvisionError(
                    f"kubenode_hosts is {quoted(joined(pattern))} for {host}, which matches no host of the "
                    "inventory. Name a group or a host that it has."
                )
        return [host for host, pattern in patterns.items() if self.is_node(host, pattern)]


def one_of_each_kind(groups: Groups, besides: Collection[str]) -> list[str]:
    """Return a host for each set of groups that none of the hosts `besides` is in. They have all group variables."""
    memberships = hosts_of_each(groups)
    by_kind = {tuple(names): host for host, names in memberships.items()}
    covered = {tuple(memberships.get(host, ())) for host in besides}
    return [host for kind, host in by_kind.items() if kind not in covered]


def for_the_whole_run(given: Mapping[str, Mapping[str, object]]) -> tuple[dict[str, object], list[str]]:
    """Return the value of each variable that holds for the whole run, and a problem for each that has two.

    `given` has each host's values of those variables.
    """
    values, problems = {}, []
    for name in FOR_THE_WHOLE_RUN:
        own = {host: each[name] for host, each in given.items() if each.get(name) is not None}
        hosts = hosts_of_each({host: [str(value)] for host, value in own.items()})
        if len(hosts) > 1:
            found = some((f"{quoted(own[each[0]])} for {some(each)}" for each in hosts.values()), "; ")
            problems.append(f"{name} holds for the whole run, but it is {found}. Give it one value.")
        values[name] = next(iter(own.values()), None)
    return values, problems


def joined(pattern: object) -> str:
    """Return a pattern, or a list of them, as one."""
    return ",".join(map(joined, pattern)) if isinstance(pattern, list) else str(pattern)
