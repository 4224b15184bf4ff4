"""How long one node's change takes through `site`, beside the last release and beside the least that it could take."""

from __future__ import annotations

import contextlib
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from lab.cluster import Cluster, inventory
from lab.collection import AS_ROOT, SITE, THIRD_RELEASE, Ansible, install_commit, install_tarball
from lab.container_images import POD_IMAGE
from lab.support import CHECKOUT, wait_for
from plugins.module_utils.proof.kubelet_health import STEADY_SECONDS

from .bench import Bench
from .table import Row

_POD_TIMER = CHECKOUT / "tests/lab/guest/time_a_pod.py"
_RESTART = "systemctl restart kubelet"
# The kubelet clears a pod's remains away some seconds after its end. That work must not fall into the next sample.
_SECONDS_TO_SETTLE = 3
_KINDS = ("A kubelet change", "A sysctl")


class Changes:
    """Gives one node one new value after another, with one release of the collection."""

    def __init__(self, lab: Cluster, collections: Path, folder: Path) -> None:
        self._lab = lab
        self._ansible = Ansible(collections, folder)
        self._max_pods, self._somaxconn = itertools.count(100), itertools.count(5000)
        self._variables: dict[str, object] = {"nfd_worker_state": "absent"}
        self._proves_dns = True

    def of_the_kubelet(self) -> float:
        return self._time({"kubelet_max_pods": next(self._max_pods)})

    def of_a_sysctl(self) -> float:
        return self._time({"node_tuning_sysctls": {"net.core.somaxconn": next(self._somaxconn)}})

    def warm_up(self) -> None:
        """Make the first change, which also installs our drop-in and compiles the node's code."""
        self.of_the_kubelet()

    @contextlib.contextmanager
    def with_no_answers(self) -> Iterator[None]:
        """Have the node drop what its pods send, so that the Service address and DNS stay silent."""
        self._lab.nodes[0].run("sysctl net.ipv4.conf.cni0.forwarding=0")
        self._proves_dns = False
        yield
        self._proves_dns = True
        self._lab.nodes[0].run("sysctl net.ipv4.conf.cni0.forwarding=1")

    def _time(self, more: dict[str, object]) -> float:
        self._variables |= more
        hosts = inventory(self._lab.nodes, self._variables)
        time.sleep(_SECONDS_TO_SETTLE)
        began = time.monotonic()
        outcome = self._ansible.run(SITE, hosts).succeeded()
        assert outcome.changed, outcome
        assert ("the Service address, DNS. Not checked" in outcome.output) is self._proves_dns, outcome
        return time.monotonic() - began


def _floors(lab: Cluster, ansible: Ansible) -> tuple[float, float]:
    """Return the floor of a kubelet change, and that of a sysctl."""
    (node,) = lab.nodes
    with_nothing_to_do = {"kubenode.provision.swap": {"state": "absent"}}
    two_modules = [{**AS_ROOT, "tasks": [with_nothing_to_do] * 2}]
    seconds = _seconds_of(lambda: ansible.run(two_modules, inventory([node])).succeeded())
    for _ in range(2):
        time.sleep(_SECONDS_TO_SETTLE)
        seconds += float(node.run(f"python3 - {POD_IMAGE}", _POD_TIMER.read_text()))

    def restart() -> None:
        node.run(_RESTART)
        wait_for("the kubelet", node.kubelet_answers, interval=0.05)

    return seconds + _seconds_of(restart) + STEADY_SECONDS, seconds


def _seconds_of(job: Callable[[], object]) -> float:
    began = time.monotonic()
    job()
    return time.monotonic() - began


def _samples(changes: Changes, count: int) -> list[list[float]]:
    return [[change() for _ in range(count)] for change in (changes.of_the_kubelet, changes.of_a_sysctl)]


def rows(bench: Bench) -> Iterator[Row]:
    folder, count = bench.folder, bench.size(3, 1)
    released: list[list[float]] = [[], []]
    if not bench.is_smallest:
        with bench.lab("released") as lab:
            changes = Changes(lab, install_commit(folder / "released-collections", THIRD_RELEASE), folder)
            changes.warm_up()
            released = _samples(changes, count)
    with bench.lab() as lab:
        collections = install_tarball(folder / "collections")
        changes = Changes(lab, collections, folder)
        changes.warm_up()
        ours = _samples(changes, count)
        floors = list(zip(*(_floors(lab, Ansible(collections, folder)) for _ in range(count)), strict=True))
        with changes.with_no_answers():
            cut_off = _samples(changes, count)
    for kind, healthy, floor, earlier, unanswered in zip(_KINDS, ours, floors, released, cut_off, strict=True):
        yield Row(kind, "its floor", "s", healthy, floor, most_ratio=1.25)
        yield Row(kind, "0.3.0", "s", healthy, earlier)
        usual = statistics.median(healthy)
        more = [each - usual for each in unanswered]
        yield Row(f"{kind}: its extra time if the Service address and DNS never answer", "", "s", more, [], most=10)
