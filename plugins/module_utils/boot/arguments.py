"""The words of a kernel's command line. Their order matters, and some repeat."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from ..host.quantities import amount

PAGES = "huge pages of "
"""The beginning of the setting that `hugepagesz=` and `hugepages=` make together. The size follows, in bytes."""
OF_ONE_MACHINE = re.compile(
    r"BOOT_IMAGE|initrd|root(flags|fstype)?|resume.*|ip|rd\.(lvm|luks|md)\..*|systemd\.machine_id|ds"
)
"""The names of the arguments that tell of a machine's own disks and addresses."""


class Edit(NamedTuple):
    """What we do to a command line: take off the words that we have added before, and add these."""

    dropped: Sequence[str]
    added: Sequence[str]
    kept: Sequence[str] = ()
    """Wanted words that the boot loader has without us. They are to outlast the file that gives them now."""
    removed: Sequence[str] = ()
    """What is to go of the words of others, as `matching` takes it."""
    restored: Sequence[str] = ()
    """Words of others that we have removed, and that come back."""
    first_order: Sequence[str] = ()
    """All their words from before any was removed. A restored word goes back to its place among them."""

    def applied(self, words: Sequence[str]) -> list[str]:
        theirs = without(words, self.dropped)
        coming = without(theirs, matching(theirs, self.removed))
        for word in without(self.restored, theirs):
            earlier = self.first_order[: self.first_order.index(word)] if word in self.first_order else coming
            coming.insert(max((coming.index(each) + 1 for each in earlier if each in coming), default=0), word)
        if coming == theirs and list(self.dropped) == list(self.added) and is_within(self.added, words):
            return list(words)
        return [*coming, *self.added]

    def staying_in(self, words: Sequence[str]) -> list[str]:
        """Return those of the words that should have been removed."""
        return matching(without(words, self.added), self.removed)

    def applied_to_text(self, text: str) -> str:
        edited = self.applied(text.split())
        return text if edited == text.split() else " ".join(edited)


def name_of(word: str) -> str:
    """Return the name of a kernel argument, with underscores for dashes. The kernel takes the two for the same."""
    return word.partition("=")[0].replace("-", "_")


def matching(words: Sequence[str], removed: Sequence[str]) -> list[str]:
    """Return the words that `removed` names. In that, a name with no value stands for all its values."""
    unwanted = {(name_of(each), "".join(each.partition("=")[1:])) for each in removed}
    return [word for word in words if unwanted & {(name_of(word), ""), (name_of(word), word[len(name_of(word)) :])}]


def values(words: Sequence[str]) -> dict[str, str]:
    """Return the last value of each name."""
    return {name_of(word): word.partition("=")[2] for word in words}


def by_setting(words: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for setting, word in zip(_settings(words), words):
        groups.setdefault(setting, []).append(word)
    return groups


def missing(words: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return those of `wanted` that do not have the last word on their setting."""
    present = by_setting(words)
    lacking = {name for name, group in by_setting(wanted).items() if present.get(name, [])[-len(group) :] != group}
    return [word for setting, word in zip(_settings(wanted), wanted) if setting in lacking]


def without(words: Sequence[str], dropped: Sequence[str]) -> list[str]:
    """Return `words` without the last occurrence of each dropped word, since ours were put at the end."""
    backwards = list(reversed(words))
    for word in dropped:
        if word in backwards:
            backwards.remove(word)
    return backwards[::-1]


def is_within(some: Sequence[str], words: Sequence[str]) -> bool:
    """Return whether all of `some` are among `words`, in the same order."""
    rest = iter(words)
    return all(word in rest for word in some)


def huge_pages(words: Sequence[str]) -> dict[int, int]:
    """Return the count for each size in bytes. The size 0 stands for the kernel's default."""
    counts = {}
    for setting, group in by_setting(words).items():
        given = values(group).get("hugepages")
        if setting.startswith(PAGES) and given:
            # A count may be given for each NUMA node, as in 0:4,1:4.
            counts[int(setting[len(PAGES) :])] = sum(map(int, re.findall(r"(\d+)(?:,|$)", given)))
    return counts


def for_huge_pages(size: int, count: int) -> list[str]:
    unit, letter = next((unit, letter) for unit, letter in ((2**30, "G"), (2**20, "M"), (2**10, "K")) if size >= unit)
    return [f"hugepagesz={size // unit}{letter}", f"hugepages={count}"]


def _settings(words: Sequence[str]) -> list[str]:
    """Name what each word sets. `hugepages=` counts pages of the size that was last named."""
    size = 0
    settings = []
    for word in words:
        name = name_of(word)
        given = re.fullmatch(r"(?i)(?:default_)?hugepagesz=(\d+)([kmg])b?", word)
        size = int(amount(f"{given[1]}{given[2].upper()}i")) if given else size
        settings.append(f"{PAGES}{size}" if name in ("hugepagesz", "hugepages") else name)
    return settings
