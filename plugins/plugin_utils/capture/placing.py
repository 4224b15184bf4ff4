"""Decide for each item whether it goes to a group or to a host."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils.capture.item import Item
from ...module_utils.capture.reading import KUBELET_FIELDS


class Place(NamedTuple):
    kind: str
    """group or host."""
    name: str


def placed(found: Mapping[str, Sequence[Item]], groups: Mapping[str, Collection[str]]) -> dict[Place, list[Item]]:
    """Return the items of each group and host.

    `found` has each host's items. `groups` has all the nodes of each group, also those that were not read, with the
    group to prefer first. An item goes to a group only if every one of them has it.
    """
    hosts: dict[str, set[str]] = {}
    sources: dict[str, dict[str, None]] = {}
    items: dict[str, Item] = {}
    for host, own in found.items():
        for item in own:
            identity = json.dumps(item._replace(source=""), sort_keys=True)
            items.setdefault(identity, item)
            hosts.setdefault(identity, set()).add(host)
            sources.setdefault(identity, {})[item.source] = None
    largest_first = sorted(
        ((name, set(nodes)) for name, nodes in groups.items() if nodes), key=lambda each: -len(each[1])
    )
    places: dict[Place, list[Item]] = {}
    for identity, item in items.items():
        if item.variable != KUBELET_FIELDS or len(hosts[identity]) < len(found):
            for place in _covering(hosts[identity], largest_first):
                places.setdefault(place, []).append(item._replace(source=" or ".join(filter(None, sources[identity]))))
    return places


def _covering(hosts: set[str], groups: Sequence[tuple[str, set[str]]]) -> Iterator[Place]:
    """Yield places that have each of these hosts once, and no other. A host in two would get an item twice."""
    left = set(hosts)
    for name, nodes in groups:
        if nodes <= left:
            left -= nodes
            yield Place("group", name)
    yield from (Place("host", host) for host in sorted(left))
