"""Section 4.2 of the CIS benchmark, on the config that the running kubelet has merged.

4.2.8 asks for a rate of events that suits the cluster, which only a person can judge.
"""

from __future__ import annotations

import json
import re
from typing import Any, Callable, NamedTuple

from ..kubelet import config, flags
from ..kubelet.layout import Layout
from ..kubelet.setup import Setup
from .findings import Finding, cis_failure

_STRONG_CIPHERS = [
    f"TLS_ECDHE_{key}_WITH_{cipher}"
    for key in ("ECDSA", "RSA")
    for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305")
]
# A kubelet with no --config keeps the defaults of its first flags.
_WITHOUT_A_FILE = {"authentication": {"anonymous": {"enabled": True}}, "authorization": {"mode": "AlwaysAllow"}}
_READ_ONLY_PORT = 10255


class CisCheck(NamedTuple):
    field: str
    passes: Callable[[Any], object]
    """It gets None for a field that is unset."""
    so: str
    fixed: object
    may_break: str


def _only_strong(ciphers: list[str] | None) -> bool:
    return bool(ciphers) and {name.replace("1305_SHA256", "1305") for name in ciphers or []} <= set(_STRONG_CIPHERS)


_CHECKS = {
    "4.2.1": CisCheck(
        "authentication.anonymous.enabled",
        lambda value: not value,
        "the kubelet's API takes requests without credentials",
        False,
        "monitors that call port 10250 with no token",
    ),
    "4.2.2": CisCheck(
        "authorization.mode",
        lambda value: value != "AlwaysAllow",
        "whoever gets in may run commands in any pod",
        "Webhook",
        "clients with no role for `nodes/metrics` or `nodes/proxy`",
    ),
    "4.2.3": CisCheck(
        "authentication.x509.clientCAFile",
        bool,
        "the kubelet cannot tell the API server by its certificate",
        "/etc/kubernetes/pki/ca.crt",
        "logs and exec, if another CA signed the API server's client certificate",
    ),
    "4.2.4": CisCheck(
        "readOnlyPort",
        lambda value: not value,
        "anyone on the network can list the node's pods",
        0,
        "monitors that read that port",
    ),
    "4.2.5": CisCheck(
        "streamingConnectionIdleTimeout",
        lambda value: not re.fullmatch(r"(0+\D*)+", str(value)),
        "an idle exec or port-forward stays open for ever",
        "5m",
        "sessions that are idle for longer",
    ),
    "4.2.6": CisCheck(
        "makeIPTablesUtilChains",
        lambda value: value is not False,
        "the kubelet does not guard its loopback ports with iptables",
        True,
        "a firewall that expects to be the only writer of rules",
    ),
    "4.2.9": CisCheck(
        "serverTLSBootstrap",
        bool,
        "with no `tlsCertFile` the kubelet signs its own certificate, which no client can verify",
        True,
        "logs, exec and metrics, until something approves the node's certificate requests",
    ),
    "4.2.10": CisCheck(
        "rotateCertificates",
        bool,
        "the node drops out when its client certificate expires",
        True,
        "a kubelet whose certificate requests nothing approves",
    ),
    "4.2.11": CisCheck(
        "featureGates.RotateKubeletServerCertificate",
        lambda value: value is not False,
        "the serving certificate cannot be renewed",
        True,
        "nothing by itself",
    ),
    "4.2.12": CisCheck(
        "tlsCipherSuites",
        _only_strong,
        "the kubelet accepts weak ciphers",
        _STRONG_CIPHERS,
        "old clients of port 10250",
    ),
    "4.2.13": CisCheck(
        "podPidsLimit",
        lambda value: (value or 0) > 0,
        "one pod can use up the node's process ids",
        4096,
        "pods with more threads than that",
    ),
    "4.2.14": CisCheck(
        "seccompDefault",
        bool,
        "a pod that names no profile may make any system call",
        True,
        "new pods that need a blocked call, such as image builders and profilers",
    ),
}


def verdicts(layout: Layout, running: Setup) -> dict[str, Finding | None]:
    """Map the number of each CIS check to its finding, or to None for a pass.

    A check that does not apply is left out.
    """
    given = running.flags
    settings = running.config
    if not (given.get("config") or layout.is_rancher):
        settings = config.merge({**_WITHOUT_A_FILE, "readOnlyPort": _READ_ONLY_PORT}, settings)
    found = {number: _judge(check, settings, given) for number, check in _CHECKS.items()}
    found["4.2.7"] = _overridden_name(given)
    if settings.get("tlsCertFile") and settings.get("tlsPrivateKeyFile"):
        found["4.2.9"] = None
    if "streaming-connection-idle-timeout" not in given:
        # The kubelet takes a zero from a file, which kubeadm writes, for its default of four hours.
        found["4.2.5"] = None
    if settings.get("tlsMinVersion") == "VersionTLS13":
        found["4.2.12"] = None
    if layout.is_rancher:
        # k3s and RKE2 name the node and renew its certificate themselves.
        del found["4.2.7"], found["4.2.10"]
    return found


def _judge(check: CisCheck, settings: config.Config, given: dict[str, str]) -> Finding | None:
    path = tuple(check.field.split("."))
    value = config.value_at(settings, path)
    if check.passes(value):
        return None
    fixed = json.dumps(check.fixed)
    for name in reversed(path[1:]):
        fixed = f"{{{name}: {fixed}}}"
    fix = f"Put `{path[0]}: {fixed}` in `kubelet_config_extra_args`"
    fix += "".join(f", and remove the flag `--{flag}`" for flag in given if flags.field_of(flag) == path)
    shown = "unset" if value is None else f"`{json.dumps(value)}`"
    return cis_failure(f"`{check.field}` is {shown}, so {check.so}.", f"{fix}.", check.may_break)


def _overridden_name(given: dict[str, str]) -> Finding | None:
    if "hostname-override" not in given:
        return None
    return cis_failure(
        "The flag `--hostname-override` is set, so logs and certificates may name the node in two ways.",
        "Remove the flag in your installer, or put `4.2.7` in `kubenode_audit_cis_skip`.",
        "the node, which cannot change its name without joining again",
    )
