"""The server and credentials in a kubeconfig."""

from __future__ import annotations

import base64
import os
from typing import Any, Mapping, NamedTuple, Sequence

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


class _Entry(NamedTuple):
    fields: dict[str, Any]
    file: str


class Kubeconfig:
    """The current context. Files that it names are read on each use, so rotation is followed."""

    def __init__(
        self, root: Root, path: str, environment: Mapping[str, str] | None = None, then: Sequence[str] = ()
    ) -> None:
        """Read the kubeconfig at `path`, and look up the cluster and the user of its current context.

        `environment` is the kubelet's, for its proxy and its plugin. Our own wins over it. The files in `then` are
        merged in as kubectl does it: the first file to have a setting or a name wins.
        """
        self.path = os.pathsep.join([path, *then])
        self._root = root
        self.environment = {**(environment or {}), **os.environ}
        self._documents = {each: parse_mapping(self._read(each), each) for each in (path, *then)}
        chosen = next(filter(None, (document.get("current-context") for document in self._documents.values())), None)
        if not chosen:
            raise ProvisionError(
                f"The kubeconfig {self.path} has no current context. Choose one with `kubectl config use-context`."
            )
        context = self._entry("context", chosen).fields
        self._cluster = self._entry("cluster", context.get("cluster"))
        self._user = self._entry("user", context["user"]) if context.get("user") else _Entry({}, path)
        self.server = str(self._cluster.fields.get("server", ""))
        self.tls_server_name = str(self._cluster.fields.get("tls-server-name") or "")
        self.proxy_url = str(self._cluster.fields.get("proxy-url") or "")

    def authority(self) -> str | None:
        return self._pem(self._cluster, "certificate-authority")

    def credentials(self) -> Credentials:
        user = self._user.fields
        token = self._beside(self._user, "tokenFile") if user.get("tokenFile") else user.get("token")
        found = Credentials(
            self._pem(self._user, "client-certificate"), self._pem(self._user, "client-key"), str(token or "").strip()
        )
        if any(found) or not isinstance(user.get("exec"), dict):
            return found
        authority = base64.b64encode((self.authority() or "").encode()).decode()
        cluster: dict[str, object] = {
            "server": self.server,
            "tls-server-name": self.tls_server_name,
            "certificate-authority-data": authority,
        }
        folder = self._root.path(os.path.dirname(self._user.file))
        status = exec_plugin.run(user["exec"], folder, cluster, self.environment)
        return Credentials(*(str(status.get(key) or "") for key in ("clientCertificateData", "clientKeyData", "token")))

    def certificate_file(self) -> str | None:
        """Return the path of the client certificate, or None if there is none or it is inside the kubeconfig."""
        user = self._user.fields
        return None if user.get("client-certificate-data") else user.get("client-certificate")

    def node_name(self) -> str | None:
        """Return the node that the certificate was issued to. The host name may differ from it."""
        certificate = self._pem(self._user, "client-certificate")
        user = common_name(certificate) if certificate else None
        return user[len(NODE_USER) :] if user and user.startswith(NODE_USER) else None

    def _entry(self, kind: str, name: object) -> _Entry:
        for file, document in self._documents.items():
            entries = document.get(f"{kind}s")
            for entry in entries if isinstance(entries, list) else []:
                if isinstance(entry, dict) and entry.get("name") == name and isinstance(entry.get(kind), dict):
                    return _Entry(entry[kind], file)
        raise ProvisionError(f"The kubeconfig {self.path} has no {kind}{f' named {name}' if name else ''}.")

    def _pem(self, entry: _Entry, field: str) -> str | None:
        if entry.fields.get(f"{field}-data"):
            try:
                return base64.b64decode(entry.fields[f"{field}-data"]).decode("ascii")
            except (ValueError, TypeError):
                raise ProvisionError(f"{field}-data in {entry.file} is not a PEM text in base64.") from None
        return self._beside(entry, field) if entry.fields.get(field) else None

    def _beside(self, entry: _Entry, field: str) -> str:
        return self._read(os.path.join(os.path.dirname(entry.file), str(entry.fields[field])))

    def _read(self, path: str) -> str:
        try:
            return self._root.read(path)
        except OSError as error:
            raise ProvisionError(f"Cannot read the credentials in {path}: {error.strerror}.") from None
