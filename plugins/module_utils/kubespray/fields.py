"""From Kubespray's variables to the kubelet's fields on one node, and to words on where the two tools differ."""

from __future__ import annotations

import re
from typing import Iterator

from ..host import proc
from ..host.errors import ProvisionError, some
from ..kubelet import config, version
from ..kubelet.config import Config
from ..kubelet.setup import Setup
from ..kubelet.view import Kubelet
from .inventory import Inventory, field_of
from .table import APPLIED, Applied, Form

_EXTRA = "kubelet_config_extra_args"
_REPORTS = "nodeStatusReportFrequency"
_EVICTION = "evictionHard"
_GATES = "featureGates"
_NULL_UNSETS_SINCE = (1, 32)
_WEBSOCKETS = "ExtendWebSocketsToKubelet"
_WEBSOCKETS_SINCE = (1, 36)


class Translation:
    def __init__(self, inventory: Inventory, settings: Config, kubelet: Kubelet, installers: Config) -> None:
        """Add the variables to the user's other `settings`. `installers` is the config without our drop-ins."""
        self.fields = dict(settings)
        self.warnings: list[str] = []
        self._inventory = inventory
        self._settings = settings
        self._kubelet = kubelet
        self._installers = installers
        self._is_kubespray = kubelet.layout.name == "kubespray"
        self._sources = dict.fromkeys(inventory.shared_fields, _EXTRA)
        """For a field that Kubespray writes whole, the variable that it takes it from."""
        self._rows = [row for row in APPLIED if self._is_given(row) and self._counts(row)]
        faults = [
            inventory.faults[row.name] for row in self._rows if row.name in inventory.faults and self._applies(row)
        ]
        if faults:
            raise ProvisionError("\n".join(faults))
        for row in self._rows:
            self._add(row)
        if self._is_kubespray:
            self._keep_own_gates()
            self._add_swap_behavior()

    def check_none_is_lost(self, present: Config) -> None:
        """Refuse to revert a field of our drop-in merely because this run cannot read its variable."""
        for row in self._rows:
            is_lost = config.value_at(present, row.path) is not None and config.value_at(self.fields, row.path) is None
            if row.name in self._inventory.unreadable and is_lost:
                raise ProvisionError(f"{_unreadable(row)} Otherwise the kubelet's {row.field} would be reverted.")

    def differences(self, coming: Setup) -> Iterator[str]:
        """Say where the kubelet at `coming` differs from what Kubespray's next run would give, or loses by it."""
        if not self._is_kubespray:
            return
        thresholds = coming.hard_thresholds()
        lacking = sorted(config.EVICTION_DEFAULTS.keys() - thresholds.keys())
        if lacking and _EVICTION in self.fields:
            yield (
                f"The node has no eviction threshold for {some(lacking)}, because {_EVICTION} in Kubespray's file "
                f"replaces the kubelet's defaults. Add them to {self._sources.get(_EVICTION, _EXTRA)}."
            )
        for field, variable in self._sources.items():
            ours = thresholds if field == _EVICTION else coming.config.get(field)
            theirs = self._settings.get(field) if variable == _EXTRA else self._inventory.values[variable]
            if isinstance(ours, dict) and isinstance(theirs, dict) and (theirs or variable == _EXTRA):
                theirs = {**theirs, **self._own_gates()} if field == _GATES else theirs
                lost = sorted(".".join(path) for path in dict(config.leaves(ours)).keys() - dict(config.leaves(theirs)))
                if lost:
                    yield (
                        f"Kubespray writes {field} whole, so its file loses {some(lost)} at its next run, while we "
                        f"keep that. Add it to {variable}."
                    )
        for row in APPLIED:
            if row.has_default and row.field in self._inventory.shared_fields and row not in self._rows:
                yield f"Kubespray writes its own {row.field} over that of {_EXTRA}, and we do not. Use {row.name}."

    def _is_given(self, row: Applied) -> bool:
        inventory = self._inventory
        return any(row.name in names for names in (inventory.values, inventory.faults, inventory.unreadable))

    def _applies(self, row: Applied) -> bool:
        return row.is_for_every_layout or self._is_kubespray

    def _counts(self, row: Applied) -> bool:
        """Return whether Kubespray would use the variable on this node."""
        if row.since and version.release(self._kubelet.version) < row.since:
            return False
        if row.is_ignored_with_cgroupfs and self._is_kubespray and self._installers.get("cgroupDriver") == "cgroupfs":
            return False
        return not (row.ignored_on and set(row.ignored_on) & self._names_of_the_system())

    def _names_of_the_system(self) -> set[str]:
        text = self._kubelet.root.read_optional("/etc/os-release") or ""
        found = dict(re.findall(r"(?m)^(ID|VERSION_ID)=\W?(\w+)", text))
        return {found.get("ID", ""), f"{found.get('ID')} {found.get('VERSION_ID')}"}

    def _add(self, row: Applied) -> None:
        value = self._inventory.values.get(row.name)
        if not self._applies(row):
            if value is not None and _differs(value, row, config.merge(self._installers, self._settings)):
                self.warnings.append(
                    f"{row.name} counts only on a node that Kubespray installed. Here, set {row.field} in {_EXTRA}."
                )
        elif row.name in self._inventory.unreadable:
            self.warnings.append(_unreadable(row))
        elif row.path[0] in self._settings and not self._wins(row):
            if value is not None and _differs(value, row, self._settings):
                self.warnings.append(
                    f"{row.name} has no effect, here as in Kubespray, because {_EXTRA} sets {row.path[0]}. Use one."
                )
        elif value is None:
            self._take_away(row, {})
        elif not (row.form is Form.ONLY_IF_TRUE and not value and not self._installers.get(row.field)):
            self._set(row, value)

    def _wins(self, row: Applied) -> bool:
        """Return whether the variable counts although the user's other settings have its field."""
        is_only_added = row.path[0] not in self._inventory.shared_fields
        has_value = self._inventory.values.get(row.name) is not None
        if is_only_added:
            # A pool's addition wins over all that is shared, but only for the keys that it has.
            return has_value and isinstance(self._settings[row.path[0]], dict)
        return has_value and row.is_late

    def _set(self, row: Applied, value: object) -> None:
        field = row.path[0]
        self.fields.update(config.merge({field: self.fields.get(field)}, field_of(row, value)))
        if field in self._inventory.shared_fields:
            if _differs(self._settings[field], row._replace(field=field), self.fields):
                self.warnings.append(f"{row.name} wins over {field} in {_EXTRA}, here as in Kubespray. Use one.")
        elif field in self._settings:
            self.fields[field] = config.merge(self.fields[field], self._settings[field])
        if row.form is Form.ALSO_FOR_REPORTS and self._is_kubespray and _REPORTS not in self._installers:
            # The kubelet takes this default from its main file, and not from a drop-in.
            self.fields.update(
                {} if self._installers.get(field) == value else {_REPORTS: self.fields.get(_REPORTS, value)}
            )
        if isinstance(value, dict) and row.form is not Form.TRACING:
            self._sources[field] = row.name
            self._take_away(row, value)

    def _take_away(self, row: Applied, kept: Config) -> None:
        """Unset what Kubespray's file has in this field beyond the keys of `kept`, as its next run would."""
        present = self._installers.get(row.field)
        if not (self._is_kubespray and present) or (not kept and row.field in self.fields):
            return
        if kept and (row.field == _EVICTION or present.keys() <= self.fields[row.field].keys()):
            return
        if not kept and any(other.field == row.field and other.name in self._inventory.unreadable for other in APPLIED):
            return
        # In a drop-in, null would unset the default thresholds too.
        if row.field != _EVICTION and version.release(self._kubelet.version) >= _NULL_UNSETS_SINCE:
            self.fields[row.field] = {**dict.fromkeys(present), **self.fields[row.field]} if kept else None
        elif not kept:
            self.warnings.append(f"{row.name} is empty, but only Kubespray can take {row.field} away. Run it.")

    def _own_gates(self) -> Config:
        """Return the gates that Kubespray has written for cri-dockerd, whatever the inventory's list has."""
        is_off = config.value_at(self._installers, (_GATES, _WEBSOCKETS)) is False
        has_docker = "cri-dockerd" in str(self._installers.get("containerRuntimeEndpoint"))
        is_own = is_off and has_docker and version.release(self._kubelet.version) >= _WEBSOCKETS_SINCE
        return {_WEBSOCKETS: False} if is_own else {}

    def _keep_own_gates(self) -> None:
        """Put Kubespray's own gates back, where a list of the inventory has unset them or set them otherwise."""
        own = self._own_gates()
        if own and _GATES in self.fields and any(row.form is Form.GATES for row in self._rows):
            gates = self.fields[_GATES]
            self.fields[_GATES] = {**(dict.fromkeys(self._installers[_GATES]) if gates is None else gates), **own}

    def _add_swap_behavior(self) -> None:
        """Set LimitedSwap where `failSwapOn` is false, no swap behavior is set, and the node has cgroup v2.

        This is the default that Kubespray writes along with `failSwapOn: false`.
        """
        is_set = any(config.value_at(each, ("memorySwap", "swapBehavior")) for each in (self.fields, self._installers))
        if self.fields.get("failSwapOn") is False and not is_set and proc.has_cgroup_v2(self._kubelet.root):
            self.fields["memorySwap"] = {"swapBehavior": "LimitedSwap"}


def _differs(value: object, row: Applied, settings: Config) -> bool:
    """Return whether these settings lack the value, or a part of it."""
    present = {row.path[0]: settings.get(row.path[0])}
    if not value and present[row.path[0]] is None:
        return False
    return config.merge(present, field_of(row, value)) != present


def _unreadable(row: Applied) -> str:
    return (
        f"{row.name} is not applied, because it uses a variable that our play lacks, such as a fact or a default of "
        "Kubespray's roles. Gather facts first, or put that variable in the inventory."
    )
