"""Find the texts that Ansible Vault protects, and those that their keys show to be secrets."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import is_encrypted_file

from ...module_utils.host.secrets import Secrets

# What !vault gives, up to ansible-core 2.18 and after it.
_VAULT_TYPES = ("AnsibleVaultEncryptedUnicode", "EncryptedString")
# These are Ansible's own, and grow with the inventory.
_ABOUT_ALL_HOSTS = ("groups", "hostvars", "vars", "play_hosts", "ansible_play_", "ansible_current_hosts")
_SECRET_KEY = re.compile(r"(?i)(passw(or)?d|secret|token|authorization|headers?|credentials?|[a-z]_?key)$")


def texts(task_vars: Mapping[str, Any], loader: Any) -> set[str]:
    """Return each text of a host's variables that is a !vault value, or comes from an encrypted file."""
    encrypted: set[str] = set()
    own_files = f"/host_vars/{task_vars['inventory_hostname']}"
    for path, variables in loader._FILE_CACHE.items():
        if "/host_vars/" in path and own_files not in path:
            continue
        with contextlib.suppress(OSError), open(path, "rb") as stream:
            if isinstance(variables, dict) and is_encrypted_file(stream, count=64):
                encrypted.update(variables)
    own = {
        name: value for name, value in task_vars.items() if not name.startswith(_ABOUT_ALL_HOSTS) or name in encrypted
    }
    return {text for name, value in own.items() for text in _texts_in(value, name in encrypted)}


def _texts_in(value: object, is_encrypted: bool) -> Iterator[str]:
    if type(value).__name__ in _VAULT_TYPES:
        # What this run has no password for cannot have reached a node through it.
        with contextlib.suppress(AnsibleError):
            yield str(value)
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            # A node's facts hold thousands of plain texts, and each task comes through here.
            if is_encrypted or not isinstance(item, str):
                yield from _texts_in(item, is_encrypted)
    elif is_encrypted and isinstance(value, str):
        yield value


def within(value: object, vaulted: Collection[str]) -> list[str]:
    """Return those of the vaulted texts that a value holds. A node must not learn of any other."""
    held = "\n".join(_words_of(value)) if vaulted else ""
    return sorted(text for text in vaulted if Secrets([text]).are_in(held))


def by_their_keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts_in(item, is_encrypted=True) if _SECRET_KEY.search(str(key)) else by_their_keys(item)
    elif isinstance(value, list):
        for item in value:
            yield from by_their_keys(item)


def _words_of(value: object) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _words_of(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
