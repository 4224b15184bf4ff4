"""An etcd of several members on loopback, which asks its clients for a certificate."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from . import debian
from .binaries import binary
from .pki import Authority
from .processes import Process, free_port
from .root_folder import RootFolder

SERVER_UNITS = {"k3s": "k3s.service", "rke2": "rke2-server.service"}


class Etcd:
    def __init__(self, folder: Path, names: str, is_only_grpc: bool) -> None:
        """Start the members. With `is_only_grpc`, they serve HTTP on another port, as those of k3s and RKE2 do."""
        folder.mkdir()
        self._authority = Authority(folder)
        self._pem = pem = folder / "member.pem"
        pem.write_bytes(self._authority.issue("member", addresses=("127.0.0.1",)))
        peers = {name: f"http://127.0.0.1:{free_port()}" for name in names}
        self.urls = {name: f"https://127.0.0.1:{free_port()}" for name in names}
        self.members = {
            name: Process(
                folder / f"{name}.log",
                *(_newer_etcd() if is_only_grpc else [binary("etcd")]),
                f"--name=etcd-{name}",
                f"--data-dir={folder / name}",
                *(f"--{flag}-client-urls={self.urls[name]}" for flag in ("listen", "advertise")),
                *([f"--listen-client-http-urls=https://127.0.0.1:{free_port()}"] if is_only_grpc else []),
                *(f"--{flag}-peer-urls={peers[name]}" for flag in ("listen", "initial-advertise")),
                f"--initial-cluster={','.join(f'etcd-{each}={url}' for each, url in peers.items())}",
                *(f"--cert-file={pem}", f"--key-file={pem}", f"--trusted-ca-file={self._authority.certificate}"),
                "--client-cert-auth",
            )
            for name in names
        }

    def serve_as_unit(self, node: RootFolder, name: str) -> None:
        """Give the node a member as Kubespray does by default: a unit, with its settings in a file of variables."""
        node.write("/etc/ssl/etcd/ca.pem", self._authority.certificate.read_text())
        node.write("/etc/ssl/etcd/member.pem", self._pem.read_text())
        files = {"TRUSTED_CA": "ca", "PEER_CERT": "member", "PEER_KEY": "member"}
        lines = [f"ETCD_{setting}_FILE=/etc/ssl/etcd/{file}.pem" for setting, file in files.items()]
        node.write("/etc/etcd.env", "\n".join([f"ETCD_ADVERTISE_CLIENT_URLS={self.urls[name]}", *lines]))
        unit = "[Service]\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\n"
        node.write("/etc/systemd/system/etcd.service", unit)
        node.write("/etc/systemd/system/multi-user.target.wants/etcd.service", "")

    def serve(self, node: RootFolder, name: str) -> None:
        """Make the node a control plane as kubeadm does, whose API server knows only its own member."""
        node.write("/etc/kubernetes/pki/ca.crt", self._authority.certificate.read_text())
        node.write("/etc/kubernetes/pki/client.pem", self._authority.issue("client").decode())
        files = {"cafile": "ca.crt", "certfile": "client.pem", "keyfile": "client.pem"}
        flags = [f"servers={self.urls[name]}", *(f"{flag}=/etc/kubernetes/pki/{file}" for flag, file in files.items())]
        node.write("/etc/kubernetes/manifests/kube-apiserver.yaml", "".join(f"    - --etcd-{each}\n" for each in flags))

    def serve_as_rancher(self, node: RootFolder, program: str) -> None:
        """Make the node a server of k3s or RKE2 with an etcd of its own, which it expects on port 2379."""
        server = f"/var/lib/rancher/{program}/server"
        node.write(f"/etc/systemd/system/{SERVER_UNITS[program]}", f"[Service]\nExecStart=/usr/bin/{program} server\n")
        node.write(f"{server}/db/etcd/member/snap/db", "")
        node.write(f"{server}/tls/etcd/server-ca.crt", self._authority.certificate.read_text())
        client = self._authority.issue("client").decode()
        node.write(f"{server}/tls/etcd/client.crt", client)
        node.write(f"{server}/tls/etcd/client.key", client)


def _newer_etcd() -> list[str]:
    """Return the command of Debian 13's etcd 3.5, with that release's C library."""
    libraries = debian.file_of("libc6", debian.LIBRARIES, "trixie")
    program = debian.program_of("etcd-server", "etcd", "trixie")
    return [str(libraries / debian.LOADER), "--library-path", str(libraries), str(program)]


@contextlib.contextmanager
def running(folder: Path, names: str, is_only_grpc: bool = False) -> Iterator[Etcd]:
    etcd = Etcd(folder, names, is_only_grpc)
    try:
        yield etcd
    finally:
        for member in etcd.members.values():
            member.kill()
