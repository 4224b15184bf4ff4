"""The server and credentials in a kubeconfig."""

from __future__ import annotations

import base64
import os
from typing import Any, Mapping, NamedTuple

from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.root import Root
from . import exec_plugin
from .certificate import common_name

NODE_USER = "system:node:"


class Credentials(NamedTuple):
    certificate: str | None
    key: str | None
    token: str | None

    def headers(self) -> dict[str, str]:
        return {"Authorization": "Bearer " + "".join(self.token.split())} if self.token else {}


class Kubeconfig:
    """The current context. Files that it names are read on each use, so rotation is followed."""

    def __init__(self, root: Root, path: str, environment: Mapping[str, str] | None = None) -> None:
        """`environment` is the kubelet's, for its proxy and its plugin. Our own wins over it."""
        self.path = path
        self._root = root
        self.environment = {**(environment or {}), **os.environ}
        document = parse_mapping(self._read(path), path)
        context = self._entry(document, "context", document.get("current-context"))
        self._cluster = self._entry(document, "cluster", context.get("cluster"))
        self._user = self._entry(document, "user", context.get("user"))
        self.server = str(self._cluster.get("server", ""))
        self.tls_server_name = str(self._cluster.get("tls-server-name") or "")
        self.proxy_url = str(self._cluster.get("proxy-url") or "")

    def authority(self) -> str | None:
        return self._pem(self._cluster, "certificate-authority")

    def credentials(self) -> Credentials:
        token = self._beside(self._user["tokenFile"]) if self._user.get("tokenFile") else self._user.get("token")
        found = Credentials(
            self._pem(self._user, "client-certificate"), self._pem(self._user, "client-key"), str(token or "").strip()
        )
        if any(found) or not isinstance(self._user.get("exec"), dict):
            return found
        authority = base64.b64encode((self.authority() or "").encode()).decode()
        cluster: dict[str, object] = {
            "server": self.server,
            "tls-server-name": self.tls_server_name,
            "certificate-authority-data": authority,
        }
        folder = self._root.path(os.path.dirname(self.path))
        status = exec_plugin.run(self._user["exec"], folder, cluster, self.environment)
        return Credentials(*(str(status.get(key) or "") for key in ("clientCertificateData", "clientKeyData", "token")))

    def node_name(self) -> str | None:
        """Return the node that the certificate was issued to. The host name may differ from it."""
        certificate = self._pem(self._user, "client-certificate")
        user = common_name(certificate) if certificate else None
        return user[len(NODE_USER) :] if user and user.startswith(NODE_USER) else None

    def _entry(self, document: dict[str, Any], kind: str, name: object) -> dict[str, Any]:
        entries = document.get(f"{kind}s")
        for entry in entries if isinstance(entries, list) else []:
            if isinstance(entry, dict) and name in (entry.get("name"), None, "") and isinstance(entry.get(kind), dict):
                return dict(entry[kind])
        raise ProvisionError(f"The kubeconfig {self.path} has no {kind}{f' named {name}' if name else ''}.")

    def _pem(self, section: dict[str, Any], field: str) -> str | None:
        if section.get(f"{field}-data"):
            try:
                return base64.b64decode(section[f"{field}-data"]).decode("ascii")
            except (ValueError, TypeError):
                raise ProvisionError(f"{field}-data in {self.path} is not a PEM text in base64.") from None
        return self._beside(section[field]) if section.get(field) else None

    def _beside(self, path: object) -> str:
        return self._read(os.path.join(os.path.dirname(self.path), str(path)))

    def _read(self, path: str) -> str:
        try:
            return self._root.read(path)
        except OSError as error:
            raise ProvisionError(f"Cannot read the credentials in {path}: {error.strerror}.") from None
