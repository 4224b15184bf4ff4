"""JSON requests to the API server, over one connection that stays open."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
from typing import Any, Iterator

from ..host.errors import ProvisionError
from . import deep_json
from .connection import Connection
from .kubeconfig import Kubeconfig

JSON = "application/json"
# A whole Node, with its list of images, can be a hundred times the size of its metadata.
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_LONGEST_RETRY_AFTER = 300
_BROKEN = (OSError, ValueError, http.client.HTTPException)


class ApiError(ProvisionError):
    """The server refused a request, or with status 0, did not answer."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class Client:
    def __init__(self, kubeconfig: Kubeconfig) -> None:
        self.server = kubeconfig.server
        self.kubeconfig = kubeconfig
        self._connection: Connection | None = None

    def request(self, method: str, path: str, body: object = None, content_type: str = JSON, accept: str = JSON) -> Any:
        """Send a request that is safe to repeat."""
        data = None if body is None else json.dumps(body).encode()
        while True:
            reused = self._connection is not None
            try:
                response = self._send(method, path, data, {"Accept": accept, "Content-Type": content_type})
                return _answer(response)
            except (*_BROKEN, ApiError) as error:
                refusal = error if isinstance(error, ApiError) else self._unreachable(error)
                if refusal.status in (0, 401):
                    self.close()
                # That an idle connection was closed, or that its credentials ran out, shows only on the next use.
                if self._connection or not reused:
                    raise refusal from None

    def find(self, path: str) -> Any:
        """Return an object, or None if there is none."""
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def watch(self, path: str, seconds: int, accept: str = METADATA_ONLY) -> Iterator[dict[str, Any]]:
        """Yield an empty event once the watch is open, then the server's, for `seconds`."""
        try:
            response = self._send("GET", f"{path}&watch=1&timeoutSeconds={seconds}", None, {"Accept": accept})
            with response:
                if response.status != 200:
                    _answer(response)
                if self._connection and self._connection.sock:
                    self._connection.sock.settimeout(seconds + 30)
                yield {}
                for event in map(deep_json.loads, response):
                    if event["type"] == "ERROR":
                        raise _refusal(event["object"].get("code", 0), event["object"].get("message"))
                    yield event
        except (*_BROKEN, LookupError, TypeError) as error:
            raise self._unreachable(error) from None
        finally:
            self.close()

    def interrupt(self) -> None:
        """End a watch from another thread."""
        with contextlib.suppress(OSError, AttributeError, TypeError):
            socket.socket.shutdown(self._connection.sock, socket.SHUT_RDWR)  # type: ignore[union-attr]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _send(self, method: str, path: str, data: bytes | None, headers: dict[str, str]) -> http.client.HTTPResponse:
        connection = self._connection = self._connection or Connection(self.kubeconfig)
        connection.request(method, connection.prefix + path, data, {**connection.headers, **headers})
        return connection.getresponse()

    def _unreachable(self, error: BaseException) -> ApiError:
        return ApiError(0, f"Cannot reach the API server at {self.server}: {error}.")


def _answer(response: http.client.HTTPResponse) -> dict[str, Any]:
    text = response.read()
    try:
        answer = deep_json.loads(text)
    except ValueError:
        answer = None
    if response.status < 300 and isinstance(answer, dict):
        return answer
    reason = _reason(answer) if isinstance(answer, dict) else None
    wait = response.getheader("Retry-After", "")
    raise _refusal(response.status, reason or response.reason, int(wait) if wait.isdecimal() else 0)


def _reason(status: dict[str, Any]) -> str:
    """Return the message of a refusal, or that of the disruption budget behind it.

    When an eviction is refused, only the causes name the budget.
    """
    causes = (status.get("details") or {}).get("causes") or []
    budgets = [cause.get("message", "") for cause in causes if cause.get("reason") == "DisruptionBudget"]
    return str(budgets[0] if budgets else status.get("message") or "")


def _refusal(status: int, reason: object, retry_after: int = 0) -> ApiError:
    message = f"The API server answered {status}: {str(reason).rstrip('.')}."
    return ApiError(status, message, min(retry_after, _LONGEST_RETRY_AFTER))
