"""The parts, and what a run asks of them."""

from __future__ import annotations

import json
from typing import Any, Mapping, NamedTuple, Sequence

from ..host.root import Root
from ..parts import (
    feature_files,
    image_pulls,
    kubelet,
    nfd_worker,
    node_admin,
    node_boot,
    node_runtime,
    node_tuning,
    swap,
)
from ..resources.node import Options
from ..resources.wants import Part

PARTS: dict[str, Part] = {
    "node_boot": node_boot.PART,
    "node_tuning": node_tuning.PART,
    "kubelet": kubelet.PART,
    "swap": swap.PART,
    "node_runtime": node_runtime.PART,
    "image_pulls": image_pulls.PART,
    "nfd_worker": nfd_worker.PART,
    "feature_files": feature_files.PART,
    "node_admin": node_admin.PART,
}
"""Each has the name of its role, which is also its tag. A part sees the machine as those before it leave it."""


class NodeSpec(NamedTuple):
    parts: Mapping[str, Any]
    """The Spec of each part that this run has. Any other part keeps what it has on the node."""
    options: Options
    assumes_drained: bool = False
    """True while we only plan, and the node is to be drained before the plan is carried out."""
    secrets: Mapping[str, Sequence[str]] = {}
    """The vaulted texts in each part's Spec."""
    goes_back: str = ""
    """The id of the run that is to be taken back, or `rollback.NEWEST`."""
    run_id: str = ""
    """The id of the run that asks. A plan has none yet."""
    undone_by_controller: Sequence[str] = ()
    """The parts whose half on the controller this rollback takes back too."""
    reboots: str = ""
    """The playbook `reboot` has no parts, and asks for `needed` or `all`.

    `marked` is `all` on a node that this very run has marked as owing a reboot.
    """
    tasks: Mapping[str, str] = {}
    """The playbook `maintain` asks for `reboots` too, and gives the `name` and the `digest` of its file of tasks."""
    have_tasks_run: bool = False

    @property
    def is_before_tasks(self) -> bool:
        return bool(self.tasks) and not self.have_tasks_run

    @classmethod
    def from_json(cls, text: str) -> NodeSpec:
        given = json.loads(text)
        parts = {name: part.spec(**given["parts"][name]) for name, part in PARTS.items() if name in given["parts"]}
        return cls(**{**given, "parts": parts, "options": Options(**given["options"])})

    @property
    def is_only_labels(self) -> bool:
        return not self.reboots and all(PARTS[name].is_only_labels for name in self.parts)

    def after_drain(self) -> NodeSpec:
        return self._replace(options=self.options._replace(drain="never"), assumes_drained=False)

    @property
    def is_removal(self) -> bool:
        """Whether the user asks for the kubelet's settings to go, and has not merely left them out."""
        return "kubelet" in self.parts and bool(self.parts["kubelet"].is_absent)

    def for_controller(self, future: Root) -> dict[str, Mapping[str, Any]]:
        """Return what each part that has a half on the controller tells that half."""
        tellers = {name: PARTS[name].for_controller for name in self.parts}
        return {name: tell(self.parts[name], future) for name, tell in tellers.items() if tell}
