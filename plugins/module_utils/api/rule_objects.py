"""The cluster's NodeFeatureRule objects. A node only reads them."""

from __future__ import annotations

from typing import Any, Callable

from .client import JSON
from .node import NodeApi
from .node_feature import GROUP
from .watcher import Watcher

COLLECTION = f"/apis/{GROUP}/nodefeaturerules"


def listed(api: NodeApi) -> tuple[dict[str, Any], str]:
    """Return each object's `spec` by its name, and the version from which to watch.

    The server's cache is not used: it could be behind, and take a rule's labels back in time.
    """
    listing = api.client.request("GET", COLLECTION)
    specs = {item["metadata"]["name"]: item.get("spec") for item in listing["items"]}
    return specs, listing["metadata"]["resourceVersion"]


class RuleFollower(Watcher):
    def __init__(self, connect: Callable[[], NodeApi], wake: Callable[[], None]) -> None:
        self.specs: dict[str, Any] | None = None
        """None until they have been read. It is replaced, and never changed in place."""
        super().__init__(connect, wake)

    def _watch(self, seconds: int) -> None:
        api = self._connect()
        try:
            specs, version = listed(api)
            self._publish(specs)
            for event in api.client.watch(f"{COLLECTION}?resourceVersion={version}", seconds, JSON):
                if not event:
                    self._note_open(api)
                if self._stopped.is_set():
                    return
                if event:
                    name = event["object"]["metadata"]["name"]
                    specs = {**specs, name: event["object"].get("spec")}
                    if event["type"] == "DELETED":
                        del specs[name]
                    self._publish(specs)
        finally:
            api.close()

    def _publish(self, specs: dict[str, Any]) -> None:
        if specs != self.specs:
            self.specs = specs
            self._wake()
