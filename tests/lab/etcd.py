"""An etcd of several members on loopback, which asks its clients for a certificate."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from .binaries import binary
from .pki import Authority
from .processes import Process, free_port
from .root_folder import RootFolder


class Etcd:
    def __init__(self, folder: Path, names: str) -> None:
        folder.mkdir()
        self._authority = Authority(folder)
        pem = folder / "member.pem"
        pem.write_bytes(self._authority.issue("member", addresses=("127.0.0.1",)))
        peers = {name: f"http://127.0.0.1:{free_port()}" for name in names}
        self.urls = {name: f"https://127.0.0.1:{free_port()}" for name in names}
        self.members = {
            name: Process(
                folder / f"{name}.log",
                binary("etcd"),
                f"--name=etcd-{name}",
                f"--data-dir={folder / name}",
                *(f"--{flag}-client-urls={self.urls[name]}" for flag in ("listen", "advertise")),
                *(f"--{flag}-peer-urls={peers[name]}" for flag in ("listen", "initial-advertise")),
                f"--initial-cluster={','.join(f'etcd-{each}={url}' for each, url in peers.items())}",
                *(f"--cert-file={pem}", f"--key-file={pem}", f"--trusted-ca-file={self._authority.certificate}"),
                "--client-cert-auth",
            )
            for name in names
        }

    def serve(self, node: RootFolder, name: str) -> None:
        """Make the node a control plane as kubeadm does, whose API server knows only its own member."""
        node.write("/etc/kubernetes/pki/ca.crt", self._authority.certificate.read_text())
        node.write("/etc/kubernetes/pki/client.pem", self._authority.issue("client").decode())
        files = {"cafile": "ca.crt", "certfile": "client.pem", "keyfile": "client.pem"}
        flags = [f"servers={self.urls[name]}", *(f"{flag}=/etc/kubernetes/pki/{file}" for flag, file in files.items())]
        node.write("/etc/kubernetes/manifests/kube-apiserver.yaml", "".join(f"    - --etcd-{each}\n" for each in flags))


@contextlib.contextmanager
def running(folder: Path, names: str) -> Iterator[Etcd]:
    etcd = Etcd(folder, names)
    try:
        yield etcd
    finally:
        for member in etcd.members.values():
            member.kill()
