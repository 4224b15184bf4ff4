"""Let a later change by Kubespray win over our drop-ins.

Beside each drop-in, a record holds what Kubespray's file had for each of its settings when we wrote it. Before each
start of the kubelet, `main` takes every setting out of the drop-in for which that file has something else by then.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any, Collection, Sequence

from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import Root
from ..host.store import Store
from . import config
from .config import PULL_PAIR, Config

# The kubelet reads only files that end in .conf.
ENDING = ".kubespray.json"
# The default of one field of each pair depends on the other.
_PAIRS = (PULL_PAIR, {"nodeStatusUpdateFrequency", "nodeStatusReportFrequency"})
STORE = Store(ENDING, format=1, mode=0o600)


def record_of(drop_in: str) -> str:
    return drop_in[: -len(".conf")] + ENDING


def record_text(root: Root, main_file: str, settings: Config) -> str:
    theirs = config.read(root, main_file)
    paths = [path for path, value in config.leaves(settings)]
    return STORE.text({"file": main_file, "had": [[path, config.value_at(theirs, path)] for path in sorted(paths)]})


def rewritten(root: Root, folder: str) -> dict[str, str]:
    """Return the new text of each drop-in in this folder that would hide a change."""
    texts = {}
    for name in root.names(folder):
        drop_in = f"{folder}/{name[: -len(ENDING)]}.conf"
        if name.endswith(ENDING) and root.exists(drop_in):
            before = root.read(drop_in)
            changed = _changed(root, f"{folder}/{name}")
            after = "".join(_line_without(line, changed) for line in before.splitlines(True)) if changed else before
            if after != before:
                texts[drop_in] = after
    return texts


def main(arguments: Sequence[str]) -> int:
    (folder,) = arguments
    root = Root()
    for path, text in rewritten(root, folder).items():
        put(root.path(path), text.encode(), STORE.mode)
        sys.stdout.write(f"{os.path.basename(path)} gives way to what Kubespray has changed since.\n")
    return 0


def _changed(root: Root, record: str) -> set[tuple[str, ...]]:
    """Return the paths of the settings that Kubespray has changed since the record was written.

    A change to one field of a pair counts for both. A record that is damaged, or a file that the kubelet could not read
    either, tells of no change.
    """
    try:
        stored = json.loads(root.read(record))
        theirs = config.read(root, stored["file"])
        changed = {tuple(path) for path, value in stored["had"] if config.value_at(theirs, tuple(path)) != value}
    except (ProvisionError, ValueError, LookupError, TypeError):
        return set()
    return changed | {(field,) for pair in _PAIRS if any((each,) in changed for each in pair) for field in pair}


def _line_without(line: str, paths: Collection[tuple[str, ...]]) -> str:
    """Return a line of a drop-in without the settings at these paths.

    Such a line is a comment, one field, or all fields as JSON.
    """
    fields = parse_mapping(line, "The drop-in")
    kept = _without(fields, paths)
    if kept == fields:
        return line
    if line.startswith("{"):
        return f"{json.dumps(kept, sort_keys=True)}\n"
    return "".join(f"{field}: {json.dumps(value, sort_keys=True)}\n" for field, value in kept.items())


def _without(fields: Config, paths: Collection[tuple[str, ...]], above: tuple[str, ...] = ()) -> dict[str, Any]:
    kept = {}
    for field, value in fields.items():
        path = (*above, field)
        rest = _without(value, paths, path) if isinstance(value, dict) else value
        if path not in paths and (rest or not value):
            kept[field] = rest
    return kept
