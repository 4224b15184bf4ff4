"""Docker's own registry program on a lab node, with TLS from a private CA, and a token service for its logins."""

from __future__ import annotations

import base64
import json
import time
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from . import debian
from .container_images import POD_IMAGE
from .node import Node
from .pki import Authority
from .support import wait_for

# containerd checks no certificate on loopback, so this is the node's own address.
HOST = "10.0.2.15:5444"
PROJECT = "team"
_FOLDER = "/opt/private"
_CONFIG = {
    "version": 0.1,
    "log": {"level": "warn"},
    "storage": {"filesystem": {"rootdirectory": f"{_FOLDER}/storage"}},
    "http": {"addr": HOST, "tls": {"certificate": f"{_FOLDER}/server.pem", "key": f"{_FOLDER}/server.pem"}},
    "auth": {
        "token": {
            "realm": "https://10.0.2.15:5445/token",
            "service": "lab",
            "issuer": "lab",
            "rootcertbundle": f"{_FOLDER}/ca.crt",
        }
    },
}


class PrivateRegistry:
    def __init__(self, node: Node, *images: str) -> None:
        """Serve the lab's busybox under each of these names in the project, with the tag 1."""
        self._node = node
        folder = Path(node.folder, "private-ca")
        folder.mkdir()
        authority = Authority(folder)
        self.ca = authority.certificate.read_text()
        server = authority.issue("registry", addresses=("10.0.2.15",))
        files = {
            "ca.crt": self.ca,
            "server.pem": server.decode(),
            "config.yml": json.dumps(_CONFIG),
            "token": _token(server, [f"{PROJECT}/{image}" for image in images]),
            "tokens.py": (Path(__file__).with_name("guest") / "token_service.py").read_text(),
        }
        for name, text in files.items():
            node.write(f"{_FOLDER}/{name}", text)
        self.accept("pusher:pusher")
        node.copy(debian.program_of("docker-registry", "docker-registry", "trixie"), f"{_FOLDER}/registry")
        node.run(f"cd {_FOLDER}; systemd-run -d python3 tokens.py; systemd-run -d ./registry serve config.yml")
        wait_for(
            "the registry", lambda: len(node.run("ss -Hltn sport = 5444 or sport = 5445").splitlines()) == 2, 120, 1
        )
        local = "--local" if "--local" in node.run("ctr images push --help") else ""
        for image in images:
            options = f"{local} --tlscacert {_FOLDER}/ca.crt --user pusher:pusher"
            node.run(f"ctr --namespace k8s.io images push {options} {HOST}/{PROJECT}/{image}:1 {POD_IMAGE}")

    def accept(self, *logins: str) -> None:
        self._node.write(f"{_FOLDER}/logins", "\n".join(logins))


def _token(signer: bytes, repositories: list[str]) -> str:
    def encoded(content: bytes) -> str:
        return base64.urlsafe_b64encode(content).decode().rstrip("=")

    certificate = x509.load_pem_x509_certificate(signer).public_bytes(serialization.Encoding.DER)
    header = {"typ": "JWT", "alg": "ES256", "x5c": [base64.b64encode(certificate).decode()]}
    access = [{"type": "repository", "name": name, "actions": ["pull", "push"]} for name in repositories]
    claims = {"iss": "lab", "aud": "lab", "sub": "lab", "exp": int(time.time()) + 86400, "access": access}
    signed = ".".join(encoded(json.dumps(each).encode()) for each in (header, claims))
    key = serialization.load_pem_private_key(signer, None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    numbers = utils.decode_dss_signature(key.sign(signed.encode(), ec.ECDSA(hashes.SHA256())))
    return f"{signed}.{encoded(b''.join(number.to_bytes(32, 'big') for number in numbers))}"
