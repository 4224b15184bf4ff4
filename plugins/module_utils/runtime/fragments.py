"""Each part's fragment of containerd's config, and the config that they make of the installer's.

A fragment names no release's table, so it still holds once the installer has upgraded containerd.
"""

from __future__ import annotations

from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from ..host.store import Store
from . import downloads, dumped, handlers, hosts_folders, tables
from .dumped import Dump, Key, toml
from .settings import listening_on

STORE = Store("containerd.json", format=1, mode=0o600)


class Fragment(NamedTuple):
    """One part's share of `Wants`. The node records it, so that a run which leaves the part out keeps it."""

    settings: Sequence[Sequence[Any]] = ()
    """Pairs of a key and its value."""
    parallel_pulls: int = 0
    """How many pulls at once containerd's limits have to allow, unless `max_downloads` says otherwise."""
    max_downloads: int = 0
    leaves_limit: bool = False
    """Whether the installer's limit is to stay, whatever another part needs."""
    logins: Mapping[str, Mapping[str, str]] = {}
    hosts_folder: str = ""
    """The `config_path` that the mirrors need. A list is cut to its first folder if containerd would read none."""
    replaces_inline: Mapping[str, str] = {}
    """The installer's inline mirrors that now have files in that folder. See `inline_mirrors`."""


def parse(stored: Any) -> dict[str, Fragment]:
    return {
        part: Fragment(
            settings=fragment["settings"],
            parallel_pulls=fragment["parallel_pulls"],
            max_downloads=fragment["max_downloads"],
            leaves_limit=fragment["leaves_limit"],
            logins=fragment["logins"],
            hosts_folder=fragment["hosts_folder"],
            replaces_inline=fragment["replaces_inline"],
        )
        for part, fragment in stored["parts"].items()
    }


def as_text(fragments: Mapping[str, Fragment]) -> str:
    parts = {
        part: {
            "settings": fragment.settings,
            "parallel_pulls": fragment.parallel_pulls,
            "max_downloads": fragment.max_downloads,
            "leaves_limit": fragment.leaves_limit,
            "logins": fragment.logins,
            "hosts_folder": fragment.hosts_folder,
            "replaces_inline": fragment.replaces_inline,
        }
        for part, fragment in sorted(fragments.items())
    }
    return STORE.text({"parts": parts})


def inline_mirrors(values: Dump) -> Dump:
    """Return the settings of the table `registry` beside which containerd takes no `config_path`."""
    found = dumped.below(values, (*tables.images(values), "registry"))
    return {
        key: value for key, value in found.items() if key[0] == "mirrors" or (key[0], *key[2:3]) == ("configs", "tls")
    }


def described_inline(values: Dump) -> dict[str, str]:
    return {dumped.dotted(key): value for key, value in inline_mirrors(values).items()}


def applied(theirs: Dump, fragments: Iterable[Fragment], command: Sequence[str]) -> Dump:
    """Return the installer's settings with the fragments in them. `command` is the installer's too."""
    every = list(fragments)
    values = {key: value for key, value in theirs.items() if key != ("imports",)}
    registry = (*tables.images(values), "registry")
    given = {tables.placed(theirs, tuple(key)): toml(value) for fragment in every for key, value in fragment.settings}
    path = _path_for_mirrors({**theirs, **given}, every)
    for key in inline_mirrors(values) if path else ():
        del values[(*registry, *key)]
    for fragment in every:
        for host, login in fragment.logins.items():
            table = (*registry, "configs", host, "auth")
            values = {key: value for key, value in values.items() if key[: len(table)] != table}
            values.update({(*table, name): toml(text) for name, text in login.items()})
        settings = {tuple(key): toml(value) for key, value in fragment.settings}
        values = tables.with_settings(values, settings, listening_on(theirs, command))
    values = handlers.with_cgroup_driver(values, handlers.default(theirs), handlers.named_by(values, given))
    values.update({key: str(number) for key, number in _limits(theirs, values, every).items()})
    # Whether containerd reads a list follows from all the other settings, so this comes last.
    if path and not (":" in path and hosts_folders.read_of(path, values)):
        values[hosts_folders.key_in(values)] = toml(hosts_folders.listed_in(path)[0])
    return values


def _path_for_mirrors(theirs: Dump, fragments: Sequence[Fragment]) -> str:
    """Return the `config_path` that the mirrors need, or an empty text.

    Once the installer names another folder, or has new inline mirrors, that wins until the next run.
    """
    named = hosts_folders.listed_in(dumped.text_at(theirs, *hosts_folders.key_in(theirs)))
    for fragment in fragments:
        is_free = named[:1] in ([], hosts_folders.listed_in(fragment.hosts_folder)[:1])
        if fragment.hosts_folder and is_free and described_inline(theirs) in ({}, fragment.replaces_inline):
            return fragment.hosts_folder
    return ""


def _limits(theirs: Dump, values: Dump, fragments: Sequence[Fragment]) -> dict[Key, int]:
    """Return the limits to set. Which key counts follows from `values`: a login makes containerd 2.1 heed another."""
    limit, their_limit = downloads.limit_of(values), downloads.limit_of(theirs)
    maximum = max((fragment.max_downloads for fragment in fragments), default=0)
    if not maximum and any(key[-1] == downloads.KEY for fragment in fragments for key, value in fragment.settings):
        return {}
    carried = {limit.key: their_limit.maximum} if limit.key != their_limit.key else {}
    if any(fragment.leaves_limit for fragment in fragments):
        return carried
    pulls = max((fragment.parallel_pulls for fragment in fragments), default=0)
    raised = downloads.settings_for({**values, **{key: str(number) for key, number in carried.items()}}, pulls)
    return {**carried, **raised, **({limit.key: maximum} if maximum else {})}
