"""etcd, kube-apiserver and, for real nodes, the scheduler and controller manager, all on loopback."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

from .addresses import GATEWAY, SERVICES
from .admin import Admin
from .binaries import binary
from .pki import Authority
from .processes import Process, free_port
from .support import LabError, wait_for

# Go's programs start with less work if they collect garbage less often.
_GO_SETTINGS = {"GOGC": "400"}


def kubeconfig(cluster: dict[str, str], user: dict[str, str]) -> dict[str, object]:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    }


def write_kubeconfig(path: Path, authority: Authority, port: int, user: str, group: str) -> Path:
    """Write a kubeconfig for an API server on loopback, and its credentials beside it with the suffix .pem."""
    pem = path.with_suffix(".pem")
    pem.write_bytes(authority.issue(user, group))
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(authority.certificate)}
    path.write_text(json.dumps(kubeconfig(cluster, {"client-certificate": str(pem), "client-key": str(pem)})))
    return path


class ControlPlane:
    def __init__(self, folder: Path, has_intermediate_ca: bool = False) -> None:
        self.folder, self.port = folder, free_port()
        self.authority = Authority(folder, has_intermediate_ca)
        self.processes: dict[str, Process] = {}
        self._etcd = f"http://127.0.0.1:{free_port()}"
        self.admin_kubeconfig = self.write_kubeconfig("admin", "admin", "system:masters")
        self.admin = Admin(folder, self.port)
        (folder / "server.pem").write_bytes(self.authority.issue("api", addresses=("127.0.0.1", GATEWAY)))

    def write_kubeconfig(self, name: str, user: str, group: str) -> Path:
        return write_kubeconfig(self.folder / f"{name}.kubeconfig", self.authority, self.port, user, group)

    def start(self) -> None:
        peers = f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
        )
        self.start_api_server()

    def start_api_server(self) -> None:
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.folder / 'server.pem'}",
            f"--tls-private-key-file={self.folder / 'server.pem'}",
            f"--client-ca-file={self.authority.certificate}",
            "--authorization-mode=Node,RBAC",
            "--enable-bootstrap-token-auth",
            "--enable-admission-plugins=NodeRestriction",
            f"--service-cluster-ip-range={SERVICES}",
            "--service-account-issuer=https://lab.invalid",
            f"--service-account-key-file={self.folder / 'ca.key'}",
            f"--service-account-signing-key-file={self.folder / 'ca.key'}",
        )
        self._wait("the API server", lambda: self.admin.call("GET", "/readyz"))

    def start_scheduling(self, *controllers: str) -> None:
        common = [f"--kubeconfig={self.admin_kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self._start("kube-scheduler", *common)
        self._start(
            "kube-controller-manager",
            *common,
            f"--controllers={','.join(controllers or ['nodelifecycle'])},serviceaccount",
            f"--cluster-signing-cert-file={self.authority.certificate}",
            f"--cluster-signing-key-file={self.folder / 'ca.key'}",
        )
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self._wait("the controller manager", lambda: self.admin.call("GET", account))

    def stop(self) -> None:
        for process in reversed(self.processes.values()):
            process.kill()

    def _start(self, name: str, *arguments: str) -> None:
        self.processes[name] = Process(self.folder / f"{name}.log", binary(name), *arguments, env=_GO_SETTINGS)

    def _wait(self, what: str, probe: Callable[[], object]) -> None:
        def answered() -> object:
            for process in self.processes.values():
                process.check()
            try:
                return probe()
            except (OSError, LabError):
                return None

        wait_for(what, answered)
