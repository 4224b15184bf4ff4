"""A sysctl's name and value, as people write them in an inventory."""

from __future__ import annotations

import re

from ...module_utils.host.errors import ProvisionError, quoted
from ...module_utils.host.secrets import HIDDEN
from ...module_utils.tuning import sysctl_keys, sysctls


def name(key: str, takes_systemds_forms: bool = False) -> str:
    """Check a sysctl's key, and return it spelt with dots.

    systemd's forms are a wildcard in an interface's name, and a dash before a key that may be missing.
    """
    dash = "-" if takes_systemds_forms and key.strip().startswith("-") else ""
    dotted = sysctl_keys.dotted(key.strip().removeprefix(dash).removeprefix("/proc/sys/"))
    of_interface = sysctl_keys.OF_AN_INTERFACE.fullmatch(dotted) if takes_systemds_forms else None
    plain = re.sub(r"[*?]|\[!?[\w-]+\]", "x", dotted) if of_interface else dotted
    if not re.fullmatch(r"\w[\w-]*(\.[\w-][\w/@:+-]*)+", plain, re.ASCII) or "//" in plain:
        wildcards = " A wildcard may stand only in the name of a network interface." if takes_systemds_forms else ""
        raise ProvisionError(f"{key!r} is no sysctl's name. Give a whole name, such as vm.max_map_count.{wildcards}")
    return dotted if plain != dotted else dash + dotted


def value(key: str, given: object) -> str:
    words = given if isinstance(given, list) else [given]
    text = " ".join(str(int(word) if isinstance(word, bool) else word) for word in words).strip()
    if any(isinstance(word, (dict, list)) for word in words) or not text.replace("\t", " ").isprintable():
        shown = HIDDEN if isinstance(given, str) and sysctls.is_secret(key) else quoted(given)
        raise ProvisionError(f"{key} is {shown}. Give a number, or text on one line.")
    return ",".join(text.replace(",", " ").split()) if sysctl_keys.is_a_set(key) else " ".join(text.split())
