"""Judge the user's settings for containerd by its own dump, which leaves out a key that it does not know."""

from __future__ import annotations

import os
from typing import Any, Collection, Iterator, Mapping, Sequence

from ..host.errors import ProvisionError, some, suggestion
from ..host.root import Root
from ..runtime import downloads, dumped, fragments, hosts_folders, tables
from ..runtime.dumped import Dump, Key
from ..runtime.fragments import Fragment
from ..runtime.settings import listening_on, socket_of
from . import runtime_handlers

_VARIABLE = "node_runtime_config"
_OF_THE_OVERLAY = (("imports",), ("required_plugins",))


def check(
    root: Root, theirs: Dump, asked: Dump, coming: Dump, every: Mapping[str, Fragment], command: Sequence[str]
) -> None:
    """Refuse what is wrong with each part's fragment. `coming` is what containerd makes of the settings `asked`."""
    given = {
        tables.placed(theirs, tuple(key)): value for fragment in every.values() for key, value in fragment.settings
    }
    problems = [
        *(problem for key, value in given.items() for problem in _unknown(key, value, theirs, coming)),
        *_contradictions(theirs, every),
        *_without_cri(coming, given),
        *runtime_handlers.problems(root, coming, given),
        *_of_debug_socket(root, coming, given, command),
        *_of_config_path(root, coming, given, every.values()),
        *_of_logins(theirs, coming, every.values()),
    ]
    problems = problems or list(_side_effects(theirs, asked, coming))
    if problems:
        raise ProvisionError("\n".join(dict.fromkeys(problems)))


def differing(before: Dump, after: Dump) -> set[Key]:
    """Return the keys whose values differ. Quotes do not count, and an empty value is the same as none."""

    def value(values: Dump, key: Key) -> str:
        text = values.get(key, "")
        return repr(dumped.texts_in(text)) if key == ("disabled_plugins",) else dumped.unquoted(text)

    return {key for key in {*before, *after} if value(before, key) != value(after, key) and key not in _OF_THE_OVERLAY}


def _side_effects(theirs: Dump, asked: Dump, coming: Dump) -> Iterator[str]:
    """Name the installer's settings that nobody has asked to change, and that containerd would change all the same."""
    disabled = _disabled(coming)
    moved = (differing(theirs, coming) & theirs.keys()) - differing(theirs, asked)
    lost = sorted(dumped.dotted(key) for key in moved if key[0] != "plugins" or key[1] not in disabled)
    if lost:
        yield (
            f"With our settings, this containerd would also change the installer's {some(lost)}. Put the settings in "
            "containerd's own config."
        )


def _unknown(key: Key, value: object, theirs: Dump, coming: Dump) -> Iterator[str]:
    if tables.is_dropped(coming, key):
        # A config that was copied from containerd 1 has these at their defaults, which say nothing.
        if value not in ("", False, 0, [], "podsandbox"):
            yield f"{_VARIABLE} has {dumped.dotted(key)}, which containerd 2 has dropped. Remove it."
        return
    # containerd 2 keeps the table of a plugin that it does not have, and containerd 1 dumps none that is disabled.
    plugins = {each[1] for each in theirs if each[0] == "plugins"}
    has_plugin = key[0] != "plugins" or key[1:2] in [(name,) for name in (*plugins, *_disabled(theirs))]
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


def _contradictions(theirs: Dump, every: Mapping[str, Fragment]) -> Iterator[str]:
    """Name each setting to which two parts, or two variables, give different values."""
    maximum = max((fragment.max_downloads for fragment in every.values()), default=0)
    first: dict[Key, tuple[str, object]] = {}
    for part, fragment in every.items():
        for names, value in fragment.settings:
            key = tables.placed(theirs, tuple(names))
            other_part, other_value = first.setdefault(key, (part, value))
            if other_part != part and other_value != value:
                yield f"The roles {other_part} and {part} give containerd's {dumped.dotted(key)} different values."
            if maximum and key[-1] == downloads.KEY and value != maximum:
                yield (
                    f"image_pulls_max_downloads is {maximum}, but {_VARIABLE} sets {downloads.KEY} to {value}. "
                    "Remove one of them."
                )


def _disabled(values: Dump) -> list[str]:
    return dumped.texts_in(values.get(("disabled_plugins",), ""))


def _without_cri(coming: Dump, keys: Collection[Key]) -> Iterator[str]:
    needed = {table[1] for table in (tables.CRI, tables.IMAGES, tables.RUNTIME)}
    for plugin in sorted(needed.intersection(_disabled(coming))) if ("disabled_plugins",) in keys else ():
        yield f"{_VARIABLE} has {plugin} in disabled_plugins, so the kubelet could start no pod. Remove it."


def _of_config_path(root: Root, coming: Dump, given: Mapping[Key, Any], every: Collection[Fragment]) -> Iterator[str]:
    """Say why containerd would not read the folder that the user names, or no longer that of our mirrors."""
    path = given.get(hosts_folders.key_in(coming))
    if not (path and isinstance(path, str)):
        return
    said = f"{_VARIABLE} has the config_path {path}"
    folders = hosts_folders.listed_in(path)
    if not all(os.path.isabs(folder) and not os.path.isfile(root.path(folder)) for folder in folders):
        yield f"{said}. Give a folder's absolute path, such as {hosts_folders.USUAL}."
    elif fragments.inline_mirrors(coming):
        yield f"{said}, which containerd does not take beside the mirrors in its own config. Remove those there."
    elif not hosts_folders.read_of(path, coming):
        yield f"{said}, but this containerd reads no list of folders. Give one folder."
    elif any(hosts_folders.listed_in(fragment.hosts_folder)[:1] not in ([], folders[:1]) for fragment in every):
        yield f"{said}, but the files of image_pulls_mirrors are elsewhere. Run site with no tags, which moves them."


def _of_logins(theirs: Dump, coming: Dump, every: Collection[Fragment]) -> Iterator[str]:
    for host in (host for fragment in every for host in fragment.logins):
        if (*tables.images(theirs), "registry", "configs", host, "auth", "username") not in coming:
            yield "This containerd takes no login in its config. Remove image_pulls_logins for this host."


def _of_debug_socket(root: Root, coming: Dump, keys: Collection[Key], command: Sequence[str]) -> Iterator[str]:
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
