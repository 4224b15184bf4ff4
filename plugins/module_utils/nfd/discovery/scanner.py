"""Read the machine's features, and hold on to them between rescans."""

from __future__ import annotations

import functools
from typing import Any, Callable, Collection, NamedTuple

from ...host.errors import ProvisionError
from ...host.lock import is_changing
from ...host.root import Root
from ...kubelet.started import Start
from .architectures import identify
from .catalog import SOURCES
from .settings import Settings
from .source import Feature, SourceContext


class Reading(NamedTuple):
    feature: str
    kind: str
    elements: Any
    """As in a NodeFeature, or None if there are none."""
    labels: dict[str, str]
    warnings: list[str]
    whole: bool


class Scanner:
    def __init__(
        self,
        root: Root,
        sources: Collection[str],
        settings: Settings,
        node_name: Callable[[], str | None],
        kubelet: Callable[[], Start],
    ) -> None:
        self._root = root
        self._settings = settings
        self._node_name = node_name
        self._kubelet = kubelet
        self._features = [(source, feature) for source in SOURCES if source in sources for feature in SOURCES[source]]
        self._processor = functools.lru_cache(maxsize=None)(functools.partial(identify, root))
        self.readings: dict[tuple[str, str], Reading] = {}

    def scan(self, *only: str) -> bool:
        """Read every feature again, or just the named features and sources. Return whether anything differs."""
        # What a change of ours has done so far may yet be undone, so readings stand until it is over.
        frozen = set(self.readings) if is_changing(self._root) else set()
        changed = False
        for source, feature in self._features:
            key = (f"{source}.{feature.name}", feature.kind)
            if (not only or source in only or key[0] in only) and key not in frozen:
                reading = self._read(source, feature)
                if reading != self.readings.get(key):
                    self.readings[key] = reading
                    changed = True
        return changed

    def _read(self, source: str, feature: Feature) -> Reading:
        name = f"{source}.{feature.name}"
        warnings: list[str] = []
        missed: list[str] = []
        machine = SourceContext(
            self._root, self._settings, self._processor, self._node_name, self._kubelet, warnings.append, missed.append
        )
        try:
            found = feature.read(machine)
        except (OSError, ValueError, LookupError, ProvisionError) as error:
            # It names the source alone, so features that fail on the same file give one warning.
            where = getattr(error, "filename", None)
            why = f"Cannot read {where}: {getattr(error, 'strerror', '')}." if where else str(error)
            return Reading(name, feature.kind, None, {}, [f"The source {source} is incomplete. {why}"], whole=False)
        labels = feature.labels(found, self._settings) if feature.labels and found is not None else {}
        prefixed = {f"{source}-{label}": value for label, value in labels.items()}
        return Reading(name, feature.kind, _elements(feature.kind, found), prefixed, warnings + missed, not missed)


def _elements(kind: str, found: Any) -> Any:
    if found is None or kind == "attributes":
        return found
    return [{"attributes": attributes} for attributes in found] if kind == "instances" else {name: {} for name in found}
