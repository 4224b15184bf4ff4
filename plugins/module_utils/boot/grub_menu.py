"""Read the menu of a grub.cfg that grub-mkconfig has written. No program of GRUB's tells which entry it would boot."""

from __future__ import annotations

import re
import shlex
from typing import Iterator, NamedTuple, Sequence

LINUX = re.compile(r"(?m)^([ \t]*linux(?:efi|16)?[ \t]+)(\S+)(.*)$")
"""Its groups are the command, the kernel's file and the arguments."""
_ID_OPTIONS = ("--id", "$menuentry_id_option")


class MenuItem(NamedTuple):
    names: Sequence[str]
    """Its title and its id."""
    body: list[str]
    below: list[MenuItem]


def default_body(config: str, saved_entry: str, pinned: str = "") -> str:
    """Return the commands of the default entry, or an empty text. GRUB takes the first for one that it cannot find."""
    defaults = [each for each in re.findall(r'(?m)^\s*set default="(.*)"', config) if each != "${next_entry}"]
    path = pinned or (defaults or ["0"])[-1].replace("${saved_entry}", saved_entry)
    items, chosen = _menu(config), None
    for step in path.split(">"):
        chosen = next((item for place, item in enumerate(items) if step in (str(place), *item.names)), None)
        chosen = chosen or next(iter(items), None)
        items = chosen.below if chosen else []
        if not items:
            break
    return "\n".join(chosen.body) if chosen and not items else ""


def entries(config: str) -> Iterator[tuple[str, str]]:
    """Yield each entry that has an id: the default that chooses it, and its commands.

    The first entry of the menu is the newest kernel's under a name that stays, so it is left out.
    """
    items = [item for item in _menu(config) if len(item.names) > 1]
    for submenu in items:
        for item in (item for item in submenu.below if len(item.names) > 1):
            yield f"{submenu.names[-1]}>{item.names[-1]}", "\n".join(item.body)
    for item in (item for item in items if not item.below and "-simple-" not in item.names[-1]):
        yield item.names[-1], "\n".join(item.body)


def _menu(config: str) -> list[MenuItem]:
    open_blocks = [MenuItem((), [], [])]
    for line in config.splitlines():
        if line.strip() == "}" and len(open_blocks) > 1:
            open_blocks.pop()
        elif line.rstrip().endswith("{") and not line.lstrip().startswith("#"):
            item = MenuItem(_names(line), [], [])
            open_blocks[-1].below.extend([item] if item.names else [])
            open_blocks.append(item)
        else:
            open_blocks[-1].body.append(line)
    return open_blocks[0].below


def _names(heading: str) -> list[str]:
    """Return the names of a menu entry or submenu: its title and its id.

    Any other block, such as a function, has none.
    """
    if heading.split()[0] not in ("menuentry", "submenu"):
        return []
    words = shlex.split(heading)
    return [words[1], *(name for option, name in zip(words, words[1:]) if option in _ID_OPTIONS)]
