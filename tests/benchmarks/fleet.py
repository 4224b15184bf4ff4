"""Many workers on one API server. Each has the real publisher, watch and retries, and labels that never change."""

from __future__ import annotations

import collections
import contextlib
import random
import re
import resource
import threading
import time
from collections.abc import Iterator
from typing import Any

from lab.control_plane import ControlPlane
from lab.support import wait_for
from plugins.module_utils.api.kubeconfig import Kubeconfig
from plugins.module_utils.api.node import NodeApi
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.labels.grace import DEFAULTS
from plugins.module_utils.nfd.labels.rate_limit import RateLimit
from plugins.module_utils.nfd.labels.report import Label, Report
from plugins.module_utils.nfd.worker import state
from plugins.module_utils.nfd.worker.output.journal import Journal
from plugins.module_utils.nfd.worker.output.metrics import Metrics
from plugins.module_utils.nfd.worker.publish.labeller import Labeller
from plugins.module_utils.nfd.worker.publish.node_publisher import NodePublisher

from .bench import Bench
from .table import Row

RESCAN = 60


class _Fixed(Journal):
    """Stands in for the collector, and keeps the log quiet."""

    def report(self, *_: object) -> Report:
        report = Report()
        report.labels = {f"example.com/label-{number}": Label("true", "local:file") for number in range(40)}
        return report

    def say(self, message: str) -> None:
        pass


def _work(plane: ControlPlane, name: str, metrics: Metrics, connects: list[float], stop: threading.Event) -> None:
    path, fixed = plane.write_kubeconfig(name, f"system:node:{name}", "system:nodes"), _Fixed()

    def connect() -> NodeApi:
        connects.append(time.monotonic())
        return NodeApi(Kubeconfig(Root(), str(path)), name)

    publisher = NodePublisher(connect, lambda: None)
    past = state.EMPTY.past(Root(), DEFAULTS)
    labeller = Labeller(fixed, RateLimit(0), publisher, str(plane.folder / name), state.EMPTY, past, fixed, metrics)  # type: ignore[arg-type]
    rescan_at = time.monotonic() + random.uniform(0, RESCAN)
    labeller.run(())
    while not stop.wait(max(0, min(1, labeller.due - time.monotonic()))):
        is_rescan = time.monotonic() >= rescan_at
        if is_rescan:
            rescan_at += RESCAN * random.uniform(0.9, 1)
            publisher.forget()
        if publisher.has_news() or is_rescan or time.monotonic() >= labeller.due:
            labeller.run(())
    publisher.close()


def _counted(plane: ControlPlane, metric: str, verbs: str) -> float:
    rows: Any = re.findall(
        rf'^{metric}{{.*resource="nodes".*verb="(?:{verbs})".*}} (\S+)$', plane.admin.call("GET", "/metrics"), re.M
    )
    return sum(map(float, rows))


def rows(bench: Bench) -> Iterator[Row]:
    workers, seconds = bench.size((1000, RESCAN), (5, 1))
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    plane, stop, connects = ControlPlane(bench.folder), threading.Event(), list[float]()
    everyone = {f"node-{number}": Metrics() for number in range(workers)}

    def requests(verbs: str) -> float:
        return _counted(plane, "apiserver_request_total", verbs)

    def is_settled() -> bool:
        watches = _counted(plane, "apiserver_longrunning_requests", "WATCH")
        return all(metrics.values["in_sync"] for metrics in everyone.values()) and watches >= workers

    def server_load() -> tuple[float, float]:
        """Return its share of a core, in percent, and its MiB."""
        server = plane.processes["kube-apiserver"]
        before = server.cpu_seconds()
        time.sleep(seconds)
        return (server.cpu_seconds() - before) / seconds * 100, server.mebibytes()

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(plane.stop)
        plane.start()
        cleanup.callback(stop.set)
        for name in everyone:
            plane.admin.call("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": {"a": "b"}}})
        alone = server_load()
        for name, metrics in everyone.items():
            threading.Thread(target=_work, args=[plane, name, metrics, connects, stop], daemon=True).start()
            time.sleep(0.02)
        wait_for("the workers", is_settled, 300, 2)
        reads, writes = requests("GET"), requests("APPLY|PATCH")
        load, idle = server_load(), f"{workers:,} idle workers"
        yield Row(f"{idle}: writes", "", "", [requests("APPLY|PATCH") - writes], [], most=0)
        yield Row(f"{idle}: reads", "", "per s", [(requests("GET") - reads) / seconds], [])
        yield Row(f"{idle}: the API server's CPU", "no workers", "% of a core", [load[0]], [alone[0]])
        yield Row(f"{idle}: the API server's memory", "no workers", "MiB", [load[1]], [alone[1]])

        plane.processes["kube-apiserver"].kill()
        lost = time.monotonic()
        plane.start_api_server()
        wait_for("the workers to come back", is_settled, 300, 2)
        peak = max(collections.Counter(int(moment) for moment in connects if moment >= lost).values())
        yield Row("An API restart: until all are watching again", "", "s", [time.monotonic() - lost], [])
        yield Row("An API restart: new connections, at the peak", "", "per s", [peak], [], most=workers / 5)
        yield Row("An API restart: writes", "", "", [requests("APPLY|PATCH")], [], most=0)
