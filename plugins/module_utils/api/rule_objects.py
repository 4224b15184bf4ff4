"""The cluster's NodeFeatureRule objects. A node only reads them."""

from __future__ import annotations

import json
from typing import Any, Callable
from urllib.parse import quote

from . import deep_json
from .client import JSON
from .node import NodeApi
from .node_feature import GROUP
from .watcher import Watcher

COLLECTION = f"/apis/{GROUP}/nodefeaturerules"
# As for the rule files of custom.d.
MAX_BYTES = 1 << 20
MAX_BYTES_OF_ALL = 4 << 20
_PAGE = 50


class _Specs:
    """Each object's `spec` by its name. For one that is past a limit, it holds the reason as text."""

    def __init__(self) -> None:
        self.by_name: dict[str, Any] = {}
        self._sizes: dict[str, int] = {}

    def put(self, item: dict[str, Any]) -> None:
        name, spec = item["metadata"]["name"], item.get("spec")
        self.remove(name)
        if deep_json.is_too_deep(spec):
            self.by_name[name] = f"It nests over {deep_json.MAX_DEPTH} deep, which is the limit. Make it flatter."
        elif (size := len(json.dumps(spec))) > MAX_BYTES:
            self.by_name[name] = f"It has {size} bytes, and the limit is {MAX_BYTES}. Split it."
        elif size + sum(self._sizes.values()) > MAX_BYTES_OF_ALL:
            self.by_name[name] = f"With it, all have over {MAX_BYTES_OF_ALL} bytes, which is the limit. Use fewer."
        else:
            self.by_name[name] = spec
            self._sizes[name] = size

    def remove(self, name: str) -> None:
        self.by_name.pop(name, None)
        self._sizes.pop(name, None)


def listed(api: NodeApi) -> dict[str, Any]:
    """Return each object's `spec` by its name, or the reason why it is refused."""
    return _list(api)[0].by_name


def _list(api: NodeApi) -> tuple[_Specs, str]:
    """Return the specs of all rule objects, and the version from which to watch.

    The server's cache is not used: it could be behind, and take a rule's labels back in time.
    """
    specs = _Specs()
    rest = ""
    while True:
        page = api.client.request("GET", f"{COLLECTION}?limit={_PAGE}&continue={quote(rest)}")
        for item in page["items"]:
            specs.put(item)
        rest = page["metadata"].get("continue")
        if not rest:
            return specs, page["metadata"]["resourceVersion"]


class RuleFollower(Watcher):
    def __init__(self, connect: Callable[[], NodeApi], wake: Callable[[], None]) -> None:
        self.specs: dict[str, Any] | None = None
        """None until they have been read. It is replaced, and never changed in place."""
        super().__init__(connect, wake)

    def _watch(self, seconds: int) -> None:
        api = self._connect()
        try:
            specs, version = _list(api)
            self._publish(dict(specs.by_name))
            for event in api.client.watch(f"{COLLECTION}?resourceVersion={version}", seconds, JSON):
                if not event:
                    self._note_open(api)
                if self._stopped.is_set():
                    return
                if event:
                    if event["type"] == "DELETED":
                        specs.remove(event["object"]["metadata"]["name"])
                    else:
                        specs.put(event["object"])
                    self._publish(dict(specs.by_name))
        finally:
            api.close()

    def _publish(self, specs: dict[str, Any]) -> None:
        if specs != self.specs:
            self.specs = specs
            self._wake()
