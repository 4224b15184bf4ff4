"""What can be known of containerd's runtime handlers before a change."""

from __future__ import annotations

import os
from typing import Collection, Iterator

from ..host.errors import suggestion
from ..host.root import Root
from ..runtime import dumped, handlers
from ..runtime.dumped import Dump, Key
from ..runtime.handlers import RUNC

_VARIABLE = "node_runtime_config"
# containerd hands a handler's options to its shim unread, and runc's shim passes over those that it does not know.
_OPTIONS_OF_RUNC = (
    *("BinaryName", "CriuImagePath", "CriuPath", "CriuWorkPath", "IoGid", "IoUid"),
    *("NoNewKeyring", "NoPivotRoot", "Root", "ShimCgroup", "SystemdCgroup"),
)
_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/opt/bin")


def problems(root: Root, coming: Dump, keys: Collection[Key]) -> Iterator[str]:
    """Say what is wrong with each handler that these keys of the user's touch."""
    default, known = handlers.default(coming), handlers.names(coming)
    if any(key[-1] == "default_runtime_name" for key in keys) and default not in known:
        yield f"{_VARIABLE} has the default handler {default}, which does not exist. {suggestion(default, known)}"
    for name in handlers.named_by(coming, keys):
        table = handlers.table_of(coming, name)
        kind = handlers.kind_of(coming, name)
        if not kind:
            yield f"{_VARIABLE} gives the handler {name} no runtime_type. Give one such as {RUNC}."
            continue
        is_runc = kind == RUNC
        if os.path.isabs(kind) and os.path.basename(kind).startswith("containerd-shim-runc-"):
            yield (
                f"The handler {name} of {_VARIABLE} names runc's shim by its path, so containerd would give it no "
                f"options and no cgroup driver. Give it runtime_type: {RUNC}, and runtime_path: {kind}."
            )
        of_runc = [dumped.text_at(coming, *table, *key) for key in (("options", "BinaryName"), ("runtime_path",))]
        for program in filter(None, of_runc if is_runc else [handlers.shim_of(coming, name)]):
            if not any(root.exists(os.path.join(folder, program)) for folder in _PATH):
                yield f"The handler {name} of {_VARIABLE} needs {program}, which is not on the node. Install it first."
        for option, *dummy in dumped.below(coming, (*table, "options")) if is_runc else ():
            if option not in _OPTIONS_OF_RUNC and (*table, "options", option) in keys:
                advice = suggestion(option, _OPTIONS_OF_RUNC)
                yield f"The handler {name} of {_VARIABLE} has the option {option}. {advice}"


def with_other_driver(present: Dump, coming: Dump, keys: Collection[Key], kubelets_driver: str) -> Iterator[str]:
    """Name each handler like runc whose cgroup driver would differ from the running kubelet's, by our doing.

    That is one that the user's `keys` touch, one whose driver changes, and one that becomes the default.
    """
    named = handlers.named_by(coming, keys)
    for name in handlers.names(coming):
        driver = handlers.driver_of(coming, name)
        becomes_default = name == handlers.default(coming) != handlers.default(present)
        moves = name in handlers.names(present) and driver != handlers.driver_of(present, name)
        if (
            handlers.is_like_runc(coming, name)
            and driver != kubelets_driver
            and (name in named or moves or becomes_default)
        ):
            yield (
                f"containerd's handler {name} would have the cgroup driver {driver}, but the running kubelet has "
                f"{kubelets_driver}. Pods would be killed, at the latest when the kubelet restarts. Give that "
                f"handler the option SystemdCgroup: {str(kubelets_driver == 'systemd').lower()} in {_VARIABLE}. "
                "To change the node's driver, drain it and stop its kubelet first."
            )
