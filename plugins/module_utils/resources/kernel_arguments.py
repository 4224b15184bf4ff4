"""The owner of the kernel's command line. Arguments become lasting only once the running kernel has them."""

from __future__ import annotations

import functools
import json
from typing import Any, Mapping, NamedTuple, Sequence

from ..boot import arguments, loaders, trial
from ..boot.arguments import Edit
from ..boot.loader import Loader
from ..engine.actions import Action, in_stage, write
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host import proc
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from .node import Node
from .wants import Wants

STORE = Store("kernel-arguments.json", format=1, mode=0o600)
_FILE = f"{STATE_DIR}/{STORE.name}"
# x86 and arm64 cut a command line at 2,048 bytes, which would cost a trial its mark. The boot loader adds some words.
_LONGEST = 1900


class _Held(NamedTuple):
    parts: Mapping[str, Sequence[str]] = {}
    """What each part last wanted."""
    added: Sequence[str] = ()
    """Those of the words that the boot loader did not have by itself."""

    @property
    def kept(self) -> list[str]:
        """The words that it did have."""
        return arguments.without([word for words in self.parts.values() for word in words], self.added)


def is_in_use(root: Root) -> bool:
    return root.exists(_FILE)


def recorded(root: Root, part: str) -> Sequence[str]:
    """Return a part's lasting arguments on the machine at `root`, which may be as a plan leaves it."""
    if root.is_planned(_FILE):
        return _parse(json.loads(root.read(_FILE))).parts.get(part, ()) if root.exists(_FILE) else ()
    return _load(root).parts.get(part, ())


def last_wanted(node: Node, part: str) -> Sequence[str]:
    """Return what a part has wanted of the present trial boot, or else of the last one that was kept."""
    on_trial = node.arrival.arguments if node.arrival and node.arrival.mark else None
    return (_load(node.root).parts if on_trial is None else on_trial).get(part, ())


class CommandLine:
    """The kernel's arguments, as a run wants them. A run whose parts have none, and had none, asks no boot loader."""

    def __init__(self, node: Node, wanted: Mapping[str, Wants]) -> None:
        self._node = node
        self._held = _load(node.root)
        asked = {part: list(wants.kernel_arguments) for part, wants in wanted.items()}
        self.parts = {part: words for part, words in sorted({**self._held.parts, **asked}.items()) if words}
        self._is_concerned = bool(asked.keys() & {*self.parts, *self._held.parts})

    @functools.cached_property
    def loader(self) -> Loader:
        return loaders.find(self._node.root, self._node.run)

    @functools.cached_property
    def present(self) -> Sequence[str]:
        """The words of the next ordinary boot."""
        return self.loader.next_boot().words

    @property
    def coming(self) -> list[str]:
        return self._edit.applied(self.present)

    @property
    def needs_boot(self) -> bool:
        if not self._is_concerned:
            return False
        live = proc.kernel_arguments(self._node.root)
        is_lacking = any(arguments.missing(live, words) for words in self.parts.values())
        return is_lacking or any(word in live and word not in self.coming for word in self._edit.dropped)

    def line(self) -> Change:
        before, after = (" ".join(words) or "none of ours" for words in (self._edit.dropped, self._edit.added))
        if before == after and self.coming == list(self.present) and not self.needs_boot:
            before, after = (" ".join(words) or "none" for words in (self._held.kept, self._edit.kept))
            return Change("kernel arguments of others that we keep", before, after)
        if before == after:
            before = "set for the next boot" if self.needs_boot else "missing for the next boot"
            after = " ".join(word for words in self.parts.values() for word in words)
        return Change("kernel arguments", before, after).reverted(not self.parts)

    def once(self) -> tuple[str, Action]:
        """Return the mark of a trial boot, and the action that makes the next boot that one."""
        more = trial.new_words()
        if "--" in self.coming or len(" ".join([*self.coming, *more])) > _LONGEST:
            fault = "has `--`, after which the kernel reads nothing" if "--" in self.coming else "would be too long"
            raise ProvisionError(f"The kernel's command line {fault}. Shorten it.")
        return more[0], self.loader.once(Edit(self._edit.dropped, [*self._edit.added, *more]))

    def plan(self) -> Plan:
        """Make the arguments lasting."""
        if not self._is_concerned:
            return Plan()
        held = _text(_Held(self.parts, self._edit.added)) if self.parts else None
        noting = [each._replace(text_diff=None) for each in write(self._node.root, _FILE, held, STORE.mode)]
        lasting = self.loader.lasting(self._edit)
        if not lasting:
            return Plan(noting)
        return Plan(in_stage(Stage.BOOT_FILES, [*lasting, *noting]), Disruption.TUNING, [self.line()])

    @functools.cached_property
    def _edit(self) -> Edit:
        every = [word for wanted in self.parts.values() for word in wanted]
        before, after = (arguments.by_setting(each) for each in (self._held.kept, every))
        no_longer_kept = [word for setting, group in before.items() if after.get(setting) != group for word in group]
        dropped = [*self.loader.only_kept_by_us(no_longer_kept), *self._held.added]
        words = arguments.without(self.present, dropped)
        added: list[str] = []
        for wanted in self.parts.values():
            lacking = arguments.missing([*words, *added], wanted)
            _check_no_size_twice([*words, *added], lacking)
            added += lacking
        return Edit(dropped, added, arguments.without(every, added))


def _check_no_size_twice(words: Sequence[str], more: Sequence[str]) -> None:
    present = arguments.by_setting(words)
    for setting, group in arguments.by_setting(more).items():
        if setting.startswith(arguments.PAGES) and setting in present:
            raise ProvisionError(
                f"The kernel's arguments have `{' '.join(present[setting])}`, so it would ignore "
                f"`{' '.join(group)}`. Remove one of the two."
            )


def _text(held: _Held) -> str:
    return STORE.text({"parts": held.parts, "added": held.added})


def _parse(stored: Any) -> _Held:
    return _Held(dict(stored["parts"]), list(stored["added"]))


def _load(root: Root) -> _Held:
    return STORE.load(root.path(STATE_DIR), _parse) or _Held()
