"""systemd's folders of settings, such as sysctl.d, which lie over each other."""

from __future__ import annotations

from .root import Root

_PLACES = ("/lib", "/usr/lib", "/usr/local/lib", "/run", "/etc")


def files(root: Root, folder: str) -> list[str]:
    """List the files in the order in which they apply. One in /etc hides its namesakes."""
    by_name = {
        name: f"{place}/{folder}/{name}"
        for place in _PLACES
        for name in root.names(f"{place}/{folder}")
        if name.endswith(".conf") and not name.startswith(".")
    }
    return [by_name[name] for name in sorted(by_name)]


def lines(root: Root, path: str) -> list[str]:
    """Return the lines that are neither blank nor a comment."""
    stripped = map(str.strip, (root.read_optional(path) or "").splitlines())
    return [line for line in stripped if line and not line.startswith(("#", ";"))]
