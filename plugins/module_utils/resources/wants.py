"""The seam between parts. A part says what it wants, and one owner for each shared thing plans that."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple, Sequence

from ..engine.plan import Plan
from ..host.root import Root
from ..runtime.fragments import Fragment
from .node import Node


class InstallersSysctls(NamedTuple):
    """Sysctls that the installer sets from the same inventory."""

    variable: str
    file: str
    values: Mapping[str, str]


class Wants(NamedTuple):
    """What a part returns. It names no other part. Whatever it wanted before and leaves out now is taken back."""

    own: Plan = Plan()
    """The actions on things that are this part's alone."""
    kubelet_fields: Mapping[str, Any] = {}
    kubelet_restart: str = ""
    """Why the kubelet has to restart although its fields may stay."""
    runtime: Fragment = Fragment()
    """What it wants of containerd."""
    needs_runtime: bool = False
    """Whether it answers for containerd, so that one which is down fails the run."""
    runtime_restart: str = ""
    """Why containerd has to restart although its settings may stay."""
    changes_mirrors: bool = False
    """Whether its actions change where containerd pulls from, so that a pull has to be proven."""
    sysctls: Mapping[str, str] = {}
    default_sysctls: Mapping[str, str] = {}
    """Values that give way to any that a part sets."""
    installers_sysctls: InstallersSysctls | None = None
    kernel_arguments: Sequence[str] = ()
    removed_kernel_arguments: Sequence[str] | None = None
    """What is to go of the boot loader's own arguments. Only one part has a say in that, and the others give None."""
    disk_bytes: Mapping[str, int] = {}
    """The free space that its actions need in each folder."""
    manages_swap: bool = False
    """Whether it answers for the areas of swap, so that the kubelet has to accept them and see them."""
    refusals: Sequence[str] = ()
    """What it refuses. Unlike an error, these let the owners check the rest of what it wants."""


class Alteration(NamedTuple):
    """A run's change to one part, from which the part works out what takes it back."""

    earlier: Any
    """The spec that the part last had, or None if that is unknown."""
    coming: Any
    wants: Wants
    node: Node
    future: Root
    """The machine as the whole change leaves it."""
    is_repeated: bool = False
    """Whether this run has changed the part before. `earlier` is then what takes that first change back."""


class Part(NamedTuple):
    """The node's side of one role."""

    spec: Callable[..., Any]
    """The type that holds the role's variables."""
    wants: Callable[[Any, Node, Root], Wants]
    """Gets the spec, the node, and the machine as the earlier parts leave it. It changes nothing, and may refuse."""
    is_installed: Callable[[Root], bool] = lambda root: False
    """Whether anything that is this part's alone is on the node."""
    for_controller: Callable[[Any, Root], Mapping[str, Any]] | None = None
    """Gives what the controller needs to do its own half of the part."""
    taking_back: Callable[[Alteration], Any] = lambda alteration: alteration.earlier
    """Gives the spec that restores what the node has now, or None if that is unknown."""
    is_only_labels: bool = False
    """Such a part never restarts a service, so hooks, drains and the kubelet's options do not concern it."""
