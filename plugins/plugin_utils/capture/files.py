"""The files that `capture` writes. It overwrites none, and hides none from Ansible."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ...module_utils.capture.item import Item
from ...module_utils.host.errors import ProvisionError, some
from ...module_utils.host.files import put
from ..inputs.argument_specs import VARIABLES
from ..inputs.unread_files import ENDINGS
from . import text
from .placing import Place
from .text import VaultVariables

_HEADER = "# Written by kubenode.provision.capture, as a start. It is yours to edit.\n\n"


def texts(
    places: Mapping[Place, Sequence[Item]], widest: Place | None, defined: Collection[str], vault: VaultVariables
) -> dict[Place, str]:
    """Return each file's text.

    Ansible would let one group's variable replace another's, so only the `widest` group, which has every node, gets
    the plain names. The others get additions, and so does a variable that is `defined` in the inventory already.
    """
    suffixes: dict[Place, str] = {}
    for place in sorted(places):
        suffixes[place] = text.unique(place.name, set(suffixes.values()))

    def name_of(place: Place, variable: str) -> str:
        is_plain = VARIABLES[variable]["type"] == "str" or (place == widest and variable not in defined)
        return variable if is_plain else f"{variable}__{suffixes[place]}"

    return {place: _HEADER + text.of(places[place], functools.partial(name_of, place), vault) for place in suffixes}


def path_of(place: Place, folder: Path, inventories: Sequence[Path]) -> Path:
    """Return a file's path. It is in a folder of its name if the inventory has one, which would hide a plain file."""
    below = Path(f"{place.kind}_vars")
    if "/" in place.name:
        raise ProvisionError(
            f"The {place.kind} {place.name} has a slash in its name, so it can have no file. Rename it."
        )
    has_folder = any((each / below / place.name).is_dir() for each in (folder, *inventories))
    return folder / below / (f"{place.name}/kubenode.yml" if has_folder else f"{place.name}.yml")


def new_among(files: Mapping[Path, str], folder: Path) -> dict[Path, str]:
    """Return the files that are yet to be written, and refuse if any would replace or hide another."""
    new = {
        path: content
        for path, content in files.items()
        if not (path.is_file() and path.read_bytes() == content.encode())
    }
    rivals = [
        rival for path in new for rival in (path, *_namesakes(path, folder)) if rival.is_file() or rival.is_symlink()
    ]
    if rivals:
        raise ProvisionError(
            f"capture overwrites no file, and these are in its way: {some(map(str, dict.fromkeys(rivals)))}. "
            "Move them away, or name another kubenode_capture_dir."
        )
    return new


def write(files: Mapping[Path, str]) -> None:
    for path, content in files.items():
        put(str(path), content.encode())


def _namesakes(path: Path, folder: Path) -> list[Path]:
    """Return the other files for the same group or host. Ansible reads only one of them."""
    stem = path.with_suffix("") if path.parent.parent == folder else path.parent
    return [Path(f"{stem}{ending}") for ending in ENDINGS]
