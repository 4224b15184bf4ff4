"""The kernel arguments that people have added."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from ..boot import arguments, debian_grub, loaders
from ..host import conf_folders, proc
from ..host.commands import Runner
from ..host.root import Root
from ..resources import kernel_arguments
from .authors import Authors
from .item import Item, unless_in_effect

_VARIABLE = "node_boot_kernel_args"
_MAIN_FILES = ("/etc/default/grub", "/etc/kernel/cmdline")
# A system's installer puts these in the main file.
_OF_AN_INSTALLER = re.compile(
    r"ro|rw|quiet|splash|rhgb|panic|crashkernel|console|consoleblank|earlyprintk|no_timer_check|maybe_ubiquity|\$\w+"
)


def find(root: Root, run: Runner, authors: Authors) -> Iterator[Item]:
    ours = [word for part in ("node_boot", "node_tuning") for word in kernel_arguments.recorded(root, part)]
    words = arguments.without(loaders.find(root, run).next_boot().words, ours)
    live = proc.kernel_arguments(root)
    for setting, group in _by_setting(words).items():
        files = _files_with(root, group[-1])
        is_in_own_file = any(file not in _MAIN_FILES and authors.is_of_people(file) for file in files)
        is_machines = arguments.OF_ONE_MACHINE.fullmatch(setting)
        is_of_package = files and not any(map(authors.is_of_people, files))
        if not is_in_own_file and (is_machines or is_of_package or _OF_AN_INSTALLER.fullmatch(setting)):
            continue
        item = Item(_VARIABLE, setting, group, ", ".join(files) or "the boot loader's entry")
        item = item.left_out("It names this machine's own disk or address." if is_machines else "")
        yield unless_in_effect(item, None, not arguments.missing(live, group))


def _by_setting(words: Sequence[str]) -> dict[str, list[str]]:
    """Group the words by their name. Those for huge pages are one group, since each depends on those before it."""
    groups: dict[str, list[str]] = {}
    for word in words:
        name = arguments.name_of(word)
        is_of_pages = name in ("default_hugepagesz", "hugepagesz", "hugepages")
        group = groups.setdefault("hugepages" if is_of_pages else name, [])
        group += [word] if is_of_pages or word not in group else []
    return groups


def _files_with(root: Root, word: str) -> list[str]:
    files = dict.fromkeys([*_MAIN_FILES, *debian_grub.default_files(root)])
    return [file for file in files if word in re.split(r"""["'\s]""", " ".join(conf_folders.lines(root, file)))]
