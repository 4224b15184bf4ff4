"""The calls of the CRI that we make, just as a kubelet would. Each returns the runtime's complaint, or an empty text.

The numbers of the fields are those of k8s.io/cri-api, in runtime/v1/api.proto.
"""

from __future__ import annotations

import os
from typing import Callable, Mapping

from .grpc import CallError, call, choice, field

_IMAGES = "/runtime.v1.ImageService"
_RUNTIME = "/runtime.v1.RuntimeService"
_FIELDS_OF_AUTH = {"username": 1, "password": 2, "auth": 3, "server_address": 4, "identitytoken": 5}
_NAMESPACE_OF_THE_NODE = 2
SANDBOX = "kubenode-probe"


def ask_version(address: str, seconds: float) -> str:
    return _complaint(address, f"{_RUNTIME}/Version", b"", seconds)


def pull(
    address: str,
    image: str,
    seconds: float,
    auth: Mapping[str, str] | None = None,
    check: Callable[[], None] | None = None,
) -> str:
    """Pull and unpack an image. `check` is called several times a second, and cancels the pull if it raises."""
    login = b"".join(field(_FIELDS_OF_AUTH[name], text) for name, text in (auth or {}).items())
    message = field(1, field(1, image)) + (field(2, login) if login else b"")
    return _complaint(address, f"{_IMAGES}/PullImage", message, seconds, check)


def remove_image(address: str, image: str, seconds: float) -> str:
    """Remove an image under all its names. One that is missing is no fault."""
    return _complaint(address, f"{_IMAGES}/RemoveImage", field(1, field(1, image)), seconds)


def try_sandbox(address: str, handler: str, cgroup_parent: str, seconds: float) -> str:
    """Start a sandbox on the host's network, and remove it again. An empty `handler` is the default one."""
    metadata = field(1, SANDBOX) + field(2, os.urandom(16).hex()) + field(3, "kube-system")
    security = field(1, choice(1, _NAMESPACE_OF_THE_NODE))
    config = field(1, metadata) + field(8, field(1, cgroup_parent) + field(2, security))
    try:
        answer = call(address, f"{_RUNTIME}/RunPodSandbox", field(1, config) + field(2, handler), seconds)
    except CallError as error:
        return str(error)
    # The answer has only the sandbox's id, as these two requests do. A kubelet removes a sandbox that is of no pod, so
    # it may be first, and it finishes what fails here.
    for method in ("StopPodSandbox", "RemovePodSandbox"):
        _complaint(address, f"{_RUNTIME}/{method}", answer, seconds)
    return ""


def _complaint(
    address: str, method: str, message: bytes, seconds: float, check: Callable[[], None] | None = None
) -> str:
    try:
        call(address, method, message, seconds, check)
    except CallError as error:
        return str(error)
    return ""
