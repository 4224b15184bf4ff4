"""The owner of the kernel's command line. Arguments become lasting only once the running kernel has them."""

from __future__ import annotations

import functools
import json
import re
from typing import Any, Mapping, NamedTuple, Sequence

from ..boot import arguments, loaders, trial
from ..boot.arguments import Edit
from ..boot.loader import BootLoader
from ..engine.actions import Action, in_stage, write
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host import proc
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from ..tuning import modules
from .node import Node
from .wants import Wants

STORE = Store("kernel-arguments.json", format=1, mode=0o600)
_FILE = f"{STATE_DIR}/{STORE.name}"
_BLACKLIST = "module_blacklist"


class _Held(NamedTuple):
    parts: Mapping[str, Sequence[str]] = {}
    """What each part last wanted."""
    added: Sequence[str] = ()
    """Those of the words that the boot loader did not have by itself."""
    removed: Sequence[str] = ()
    """What was last to go of the boot loader's own words."""
    taken: Sequence[str] = ()
    """The words that went for that."""
    first_order: Sequence[str] = ()
    """The boot loader's own words from before the first of those went."""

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
    on_trial = node.unproven_boot.arguments if node.unproven_boot and node.unproven_boot.tries_arguments else None
    return (_load(node.root).parts if on_trial is None else on_trial).get(part, ())


class CommandLine:
    """The kernel's arguments, as a run wants them. A run whose parts have none, and had none, asks no boot loader."""

    def __init__(self, node: Node, wanted: Mapping[str, Wants]) -> None:
        self._node = node
        self._held = _load(node.root)
        asked = {part: list(wants.kernel_arguments) for part, wants in wanted.items()}
        self.parts = {part: words for part, words in sorted({**self._held.parts, **asked}.items()) if words}
        removing = [wants.removed_kernel_arguments for wants in wanted.values()]
        self.removed = list(next((each for each in removing if each is not None), self._held.removed))
        has_removals = any(each is not None for each in removing) and bool(self.removed or self._held.removed)
        self._is_concerned = has_removals or bool(asked.keys() & {*self.parts, *self._held.parts})

    @functools.cached_property
    def loader(self) -> BootLoader:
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
        is_lacking = is_lacking or bool(arguments.without(self._edit.restored, live))
        going = [*self._edit.dropped, *arguments.matching(live, self.removed)]
        return is_lacking or any(word in live and word not in self.coming for word in going)

    def line(self) -> Change:
        if list(self._edit.dropped) == list(self._edit.added) and self.removed != list(self._held.removed):
            before, after = (" ".join(words) or "none" for words in (self._held.removed, self.removed))
            return Change("removed kernel arguments", before, after).reverted(not self.removed)
        before, after = (" ".join(words) or "none of ours" for words in (self._edit.dropped, self._edit.added))
        if before == after and self.coming == list(self.present) and not self.needs_boot:
            before, after = (" ".join(words) or "none" for words in (self._held.kept, self._edit.kept))
            return Change("kernel arguments of others that we keep", before, after)
        if before == after:
            before = "set for the next boot" if self.needs_boot else "missing for the next boot"
            after = " ".join(word for words in self.parts.values() for word in words)
        without = f"without {' '.join(self.removed)}" if self.removed else ""
        after = ", and ".join(filter(None, [after, without]))
        return Change("kernel arguments", before, after).reverted(not (self.parts or self.removed))

    def once(self, loader: BootLoader) -> tuple[str, Action]:
        """Return the mark of a trial boot of the loader's default entry, and the action that makes it the next boot."""
        return trial.once(loader, self._edit)

    def plan(self) -> Plan:
        """Make the arguments lasting."""
        if not self._is_concerned:
            return Plan()
        coming = _Held(self.parts, self._edit.added, self.removed, self._taken, self._first_order)
        held = _text(coming) if self.parts or self.removed else None
        noting = [each._replace(text_diff=None) for each in write(self._node.root, _FILE, held, STORE.mode)]
        lasting = self.loader.lasting(self._edit)
        if not lasting:
            return Plan(noting)
        actions = [*lasting, Action(self._read_back), *noting]
        return Plan(in_stage(Stage.BOOT_FILES, actions), Disruption.TUNING, [self.line()])

    def _read_back(self) -> None:
        """Fail unless an ordinary boot now has the arguments that were tried."""
        loader = loaders.find(self._node.root.unplanned(), self._node.run)
        loader.flush()
        words = loader.next_boot().words
        if sorted(words) != sorted(self.coming):
            raise ProvisionError(f"The next boot would have `{' '.join(words)}`, and not `{' '.join(self.coming)}`.")

    @property
    def _first_order(self) -> Sequence[str]:
        return (self._held.first_order or arguments.without(self.present, self._edit.dropped)) if self._taken else ()

    @property
    def _taken(self) -> list[str]:
        """The words of others that are out once the edit is made."""
        earlier = arguments.matching(self._held.taken, self.removed)
        now = arguments.matching(arguments.without(self.present, self._edit.dropped), self.removed)
        return [*earlier, *arguments.without(now, earlier)]

    @functools.cached_property
    def _edit(self) -> Edit:
        every = [word for wanted in self.parts.values() for word in wanted]
        before, after = (arguments.by_setting(each) for each in (self._held.kept, every))
        no_longer_kept = [word for setting, group in before.items() if after.get(setting) != group for word in group]
        dropped = [*self.loader.only_kept_by_us(no_longer_kept), *self._held.added]
        freed = arguments.without(self._held.taken, arguments.matching(self._held.taken, self.removed))
        edit = Edit(
            dropped,
            [],
            removed=self.removed,
            restored=self.loader.still_given(freed),
            first_order=self._held.first_order,
        )
        for word in (word for word in arguments.matching(self.present, self.removed) if re.search("[\"']", word)):
            raise ProvisionError(f"{arguments.name_of(word)} has a value in quotes. Remove that argument yourself.")
        words = edit.applied(self.present)
        added: list[str] = []
        for wanted in self.parts.values():
            lacking = arguments.missing([*words, *added], wanted)
            _check_no_size_twice([*words, *added], lacking)
            _check_no_module_gets_back_in(words, lacking)
            added += lacking
        return edit._replace(added=added, kept=arguments.without(every, added))


def _check_no_module_gets_back_in(words: Sequence[str], more: Sequence[str]) -> None:
    """Refuse a `module_blacklist` that lacks a module of an earlier one, since the kernel keeps only the last."""
    theirs, ours = (arguments.by_setting(each).get(_BLACKLIST, []) for each in (words, more))
    lists = [word.partition("=")[2].split(",") for word in (*theirs[-1:], *ours)]
    every = list(dict.fromkeys(name for names in lists for name in names if name))
    if ours and not set(map(modules.plain, every)) <= set(map(modules.plain, lists[-1])):
        raise ProvisionError(
            f"The kernel would get `{' '.join([*theirs[-1:], *ours])}`, and keeps only the last. "
            f"In node_boot_kernel_args, give just one: {_BLACKLIST}={','.join(every)}"
        )


def _check_no_size_twice(words: Sequence[str], more: Sequence[str]) -> None:
    present = arguments.by_setting(words)
    for setting, group in arguments.by_setting(more).items():
        if setting.startswith(arguments.PAGES) and setting in present:
            raise ProvisionError(
                f"The kernel's arguments have `{' '.join(present[setting])}`, so it would ignore "
                f"`{' '.join(group)}`. Remove one of the two."
            )


def _text(held: _Held) -> str:
    """Return the record. With nothing removed it is as release 0.3.0 wrote it, so that such a node has no change."""
    of_removal = {"removed": held.removed, "taken": held.taken, "first_order": held.first_order}
    return STORE.text({"parts": held.parts, "added": held.added, **(of_removal if held.removed else {})})


def _parse(stored: Any) -> _Held:
    return _Held(
        dict(stored["parts"]),
        list(stored["added"]),
        stored.get("removed", ()),
        stored.get("taken", ()),
        stored.get("first_order", ()),
    )


def _load(root: Root) -> _Held:
    return STORE.load(root.path(STATE_DIR), _parse) or _Held()
