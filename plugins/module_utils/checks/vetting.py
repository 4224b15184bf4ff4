"""Let the node's own kubelet judge a config.

The kubelet merges and validates its config first. Told to give way on a lock that it is not given, it then exits before
it starts anything. Should a release ever go on, it would still be a user with no network and no file to write.
"""

from __future__ import annotations

import json
import os
import re
import tempfile

from ..host.errors import CommandError, ProvisionError
from ..host.files import put
from ..host.secrets import HIDDEN
from ..kubelet import config, flags, rancher
from ..kubelet.log import fatal_line, shortened
from .proposal import Proposal

PASSED = "no lock file specified"
_NOBODY = 65534
# It may read every file, as its config is root's alone.
_CONFINED = (
    *("unshare", "--net", "setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups", "--no-new-privs"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
    *("timeout", "--signal=KILL", "60"),
)
# These keep it from making a certificate, and from reading files that a node gets only when it joins.
_NO_FILES = ("--tls-cert-file=/dev/null", "--tls-private-key-file=/dev/null", "--client-ca-file=")
_EMPTY = json.dumps({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"})
_PREAMBLE = re.compile(r'^(panic: |Error: |"command failed" err=")(failed to validate kubelet configuration, error: )?')


def vet(proposal: Proposal) -> list[str]:
    """Refuse a config that the kubelet would. Return a warning if it cannot be asked."""
    layout = proposal.layout
    root = proposal.root
    program = rancher.kubelet_program(root, layout.name, layout.unit) if layout.is_rancher else layout.command(root)[0]
    if program is None:
        return [_not_vetted("k3s has no kubelet program of its own")]
    paths = config.files(root, proposal.flags)
    texts = [root.read(path) for path in paths]
    texts = [text if text.strip() else _EMPTY for text in texts]
    main = texts.pop(0) if proposal.flags.get("config") else None
    fields = [f"--{flag}={value}" for flag, value in proposal.flags.items() if flags.field_of(flag)]
    complaint = _complaint(proposal, program, main, texts, fields)
    if not complaint:
        return []
    trouble = _complaint(proposal, program, _EMPTY, [], [])
    if trouble:
        return [_not_vetted(trouble)]
    raise ProvisionError(
        f"The kubelet would not start with this config. It says: {_without_secrets(complaint, proposal.after)}. "
        "Fix that in kubelet_config_extra_args, or in the variable that sets it."
    )


def _complaint(proposal: Proposal, program: str, main: str | None, drop_ins: list[str], fields: list[str]) -> str:
    """Return what the kubelet finds wrong, if anything."""
    # /run is in memory, so no secret reaches a disk.
    with tempfile.TemporaryDirectory(prefix="kubenode-vet-", dir=proposal.root.path("/run")) as scratch:
        os.mkdir(f"{scratch}/drop-ins")
        put(f"{scratch}/main", main.encode() if main else None, 0o600, durable=False)
        for number, text in enumerate(drop_ins):
            put(f"{scratch}/drop-ins/{number:04}.conf", text.encode(), 0o600, durable=False)
        places = [f"--config-dir={scratch}/drop-ins", f"--root-dir={scratch}/root", f"--cert-dir={scratch}/pki"]
        places += [f"--config={scratch}/main"] if main else []
        try:
            proposal.run(
                *_CONFINED, proposal.root.path(program), *fields, *places, *_NO_FILES, "--exit-on-lock-contention"
            )
        except CommandError as error:
            return "" if PASSED in error.output else _reason(error.output)
        except ProvisionError as error:
            return str(error).rstrip(".")
    return "it ended with no verdict"


def _reason(output: str) -> str:
    lines = output.strip().splitlines() or ["it ended with no verdict"]
    line = fatal_line(lines) or shortened(lines[-1])
    return _PREAMBLE.sub("", line).rstrip('". ')


def _without_secrets(text: str, settings: config.Config) -> str:
    headers = settings.get(config.SECRET_FIELD)
    secrets = [value for values in headers.values() for value in values or []] if isinstance(headers, dict) else []
    for secret in filter(None, [*secrets, settings.get("staticPodURL")]):
        text = text.replace(str(secret), HIDDEN)
    return text


def _not_vetted(why: str) -> str:
    return f"The kubelet cannot vet this config beforehand: {why}. A mistake then shows only at its restart."
