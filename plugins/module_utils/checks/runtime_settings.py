"""Judge the user's settings for containerd by its own dump, which leaves out a key that it does not know."""

from __future__ import annotations

import os
from typing import Iterable, Iterator, Sequence

from ..host.errors import ProvisionError, suggestion
from ..host.root import Root
from ..runtime import dumped, tables
from ..runtime.dumped import Dump, Key
from ..runtime.settings import listening_on, socket_of
from ..runtime.wishes import Wish

_VARIABLE = "node_runtime_config"
_RUNC = "io.containerd.runc.v2"
# containerd hands a handler's options to its shim unread, and runc's shim passes over those that it does not know.
_OPTIONS_OF_RUNC = (
    *("BinaryName", "CriuImagePath", "CriuPath", "CriuWorkPath", "IoGid", "IoUid"),
    *("NoNewKeyring", "NoPivotRoot", "Root", "ShimCgroup", "SystemdCgroup"),
)
_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/opt/bin")


def check(root: Root, theirs: Dump, coming: Dump, wishes: Iterable[Wish], command: Sequence[str]) -> None:
    problems = []
    for wish in wishes:
        keys = [tables.placed(theirs, tuple(key)) for key, value in wish.settings]
        problems += [problem for key in keys for problem in _unknown(key, theirs, coming)]
        problems += _of_handlers(root, coming, keys)
        problems += _of_debug_socket(root, coming, keys, command)
        for host in wish.logins:
            if (*tables.images(theirs), "registry", "configs", host, "auth", "username") not in coming:
                problems.append(
                    "This containerd takes no login in its config. Remove image_pulls_logins for this host."
                )
    if problems:
        raise ProvisionError("\n".join(dict.fromkeys(problems)))


def _unknown(key: Key, theirs: Dump, coming: Dump) -> Iterator[str]:
    # containerd 2 keeps the table of a plugin that it does not have.
    has_plugin = key[0] != "plugins" or any(each[:2] == key[:2] for each in theirs)
    if key in coming and has_plugin:
        return
    known = {**dict.fromkeys(tables.aliases(theirs), ""), **(coming if has_plugin else theirs)}
    depth = next((depth for depth in range(len(key)) if not dumped.below(known, key[: depth + 1])), None)
    if depth is None:
        yield f"{_VARIABLE} gives {dumped.dotted(key)} a value, but it is a table. Give it keys."
        return
    siblings = {each[0] for each in dumped.below(known, key[:depth]) if each}
    advice = suggestion(key[depth], siblings) if siblings else "Remove it."
    yield f"{_VARIABLE} has {dumped.dotted(key[: depth + 1])}, which this containerd does not know. {advice}"


def _of_debug_socket(root: Root, coming: Dump, keys: list[Key], command: Sequence[str]) -> Iterator[str]:
    """Name a debug socket at the path of another socket. containerd would remove that one, and still start."""
    key = tables.placed(coming, ("debug", "address"))
    address = dumped.text_at(coming, *key)
    if key not in keys or not socket_of(address).startswith("/"):
        return
    grpc = listening_on(coming, command)
    ttrpc = dumped.text_at(coming, *tables.placed(coming, ("ttrpc", "address"))) or f"{grpc}.ttrpc"
    for name, socket in (("gRPC", grpc), ("ttrpc", ttrpc)):
        if os.path.realpath(root.path(socket_of(address))) == os.path.realpath(root.path(socket_of(socket))):
            yield (
                f"{_VARIABLE} has the debug address {address}, which would replace containerd's {name} socket. "
                "Give it a path of its own, such as /run/containerd/debug.sock."
            )


def _of_handlers(root: Root, coming: Dump, keys: list[Key]) -> Iterator[str]:
    """Say what is wrong with each runtime handler that these keys touch.

    The test pod would not show it, since it tries only the default handler.
    """
    table = (*tables.runtime(coming), "containerd", "runtimes")
    for name in dict.fromkeys(key[len(table)] for key in keys if key[: len(table)] == table and key[len(table) :]):
        handler = dumped.below(coming, (*table, name))
        kind = dumped.text_at(handler, "runtime_type")
        shim = dumped.text_at(handler, "runtime_path") or "containerd-shim-" + "-".join(kind.split(".")[-2:])
        programs = [dumped.text_at(handler, "options", "BinaryName")] if kind == _RUNC else [shim]
        if not kind:
            yield f"{_VARIABLE} gives the handler {name} no runtime_type. Give one such as {_RUNC}."
            continue
        for program in filter(None, programs):
            if not any(root.exists(os.path.join(folder, program)) for folder in _PATH):
                yield f"The handler {name} of {_VARIABLE} needs {program}, which is not on the node. Install it first."
        for option, *dummy in dumped.below(handler, ("options",)) if kind == _RUNC else ():
            if option not in _OPTIONS_OF_RUNC and (*table, name, "options", option) in keys:
                advice = suggestion(option, _OPTIONS_OF_RUNC)
                yield f"The handler {name} of {_VARIABLE} has the option {option}. {advice}"
