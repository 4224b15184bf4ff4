"""The CPU that each worker takes on a lab node with a kubelet, while nothing changes."""

from __future__ import annotations

import time
from collections.abc import Iterator

from lab import nfd
from lab.cluster import inventory
from lab.collection import Ansible, install_tarball
from lab.support import LabError, wait_for

from .bench import Bench
from .table import Row


def rows(bench: Bench) -> Iterator[Row]:
    # Our worker reads a process while it is young, and a stock one settles too.
    settling, seconds = bench.size((40, 180), (0, 1))
    ansible, stock = Ansible(install_tarball(bench.folder / "collections"), bench.folder), bench.stock
    with bench.lab() as lab:
        (node,) = lab.nodes
        outcome = ansible.run("kubenode.provision.site", inventory([node]), "--tags=nfd_worker")
        if outcome.code:
            raise LabError(f"The worker was not installed. {outcome!r}")
        units = ["kubenode-nfd-worker"]
        if stock:
            nfd.install_api(lab.admin)
            node.copy(stock / "nfd-worker", "/usr/local/bin/nfd-worker")
            node.run(
                f"chmod +x /usr/local/bin/nfd-worker; systemd-run --unit=stock --setenv=NODE_NAME={node.name} "
                f"--setenv=KUBERNETES_NAMESPACE={nfd.NAMESPACE} "
                "nfd-worker -kubeconfig=/etc/kubernetes/kubelet.conf -no-owner-refs"
            )
            published = f"{nfd.features_in(nfd.NAMESPACE)}/{node.name}"
            wait_for("the stock worker's NodeFeature", lambda: lab.admin.call("GET", published), interval=1)
            units.append("stock")

        def nanoseconds() -> list[int]:
            return list(map(int, node.run(f"systemctl show --value --property=CPUUsageNSec {' '.join(units)}").split()))

        time.sleep(settling)
        before = nanoseconds()
        time.sleep(seconds)
        load = [(new - old) / 1e7 / seconds for old, new in zip(before, nanoseconds(), strict=True)]
        yield Row("Idle CPU, on a lab node", "stock nfd-worker", "% of a core", load[:1], load[1:], most_ratio=1)
