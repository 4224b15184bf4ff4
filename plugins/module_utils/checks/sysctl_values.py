"""Whether this kernel has a sysctl that a user names, and will have it at boot."""

from __future__ import annotations

import difflib
import os
import re
from typing import Collection, Iterator

from ..host.root import Root
from ..tuning import modules, sysctl_keys

# The keys that begin so exist only while that module is loaded.
_MODULES = {
    "net.bridge.": "br_netfilter",
    "net.ipv4.vs.": "ip_vs",
    "net.netfilter.nf_conntrack_": "nf_conntrack",
    "net.nf_conntrack_max": "nf_conntrack",
    "net.sctp.": "sctp",
    "sunrpc.": "sunrpc",
}
_PATTERNS_SINCE = 245
_SIMILAR = 0.85
_NUMBERS = re.compile(r"-?\d+( -?\d+)*")


def problems(root: Root, name: str, value: str, loading: Collection[str]) -> Iterator[str]:
    """Say why the kernel would not take this key or value.

    `loading` are the modules that this change loads. A key that one of them may bring is checked after that.
    """
    if sysctl_keys.is_pattern(name):
        yield from _of_a_pattern(root, name, value)
        return
    path = root.path(sysctl_keys.path_of(name))
    module = next((module for beginning, module in _MODULES.items() if name.startswith(beginning)), None)
    if module and not modules.is_there_at_boot(root, module):
        yield f"{name} exists only while the module {module} is loaded. Add that to node_tuning_modules."
    elif not os.path.isfile(path):
        close = _nearest(root, name)
        if not loading or (close and not module):
            advice = f"Did you mean {close}?" if close else "Remove it, or add its module to node_tuning_modules."
            yield f"{name} is no sysctl of this kernel. {advice}"
    elif os.stat(path).st_mode & 0o600 != 0o600:
        yield f"{name} is no setting: it can only be read, or only be written. Remove it."
    else:
        yield from _wrong_form(name, value, sysctl_keys.current(root, name) or "")


def _of_a_pattern(root: Root, pattern: str, value: str) -> Iterator[str]:
    """Say why a sysctl pattern or its value would not work.

    The pattern may fit no interface yet, but any other interface shows whether there is such a key.
    """
    for_any = sysctl_keys.OF_AN_INTERFACE.sub(r"\1.*.\3", pattern.lstrip("-"))
    samples = sysctl_keys.covered_by(root, for_any)
    if not samples:
        yield f"{pattern} is no sysctl of any interface of this kernel. Check its last word."
        return
    yield from _wrong_form(pattern, value, sysctl_keys.current(root, samples[0]) or "")
    release = re.match(r"systemd (\d+)", root.run("systemctl", "--version")) if root.run else None
    if release and int(release[1]) < _PATTERNS_SINCE and sysctl_keys.is_pattern(pattern.lstrip("-")):
        yield f"{pattern} needs systemd {_PATTERNS_SINCE}, and this node has {release[1]}. Name each interface."


def _wrong_form(name: str, value: str, present: str) -> Iterator[str]:
    if sysctl_keys.is_a_set(name):
        if not sysctl_keys.LIST_OF_NUMBERS.fullmatch(value):
            yield f"{name} is {value!r}. Give numbers and ranges with commas between them, such as 2379,30000-32767."
    elif _NUMBERS.fullmatch(present) and not sysctl_keys.is_hexadecimal(name):
        count = len(present.split())
        if not _NUMBERS.fullmatch(value) or len(value.split()) != count:
            form = "a whole number" if count == 1 else f"{count} whole numbers"
            yield f"{name} is {value!r}. Give {form}, like its present value {present}."


def _nearest(root: Root, name: str) -> str | None:
    top = root.path("/proc/sys")
    known = [
        sysctl_keys.dotted(os.path.relpath(os.path.join(folder, file), top))
        for folder, dummy, files in os.walk(top)
        for file in files
    ]
    same_ending = [each for each in known if each.rpartition(".")[2] == name.rpartition(".")[2]]
    close = difflib.get_close_matches(name, known, n=1, cutoff=_SIMILAR)
    return next(iter(close or (same_ending if len(same_ending) == 1 else [])), None)
