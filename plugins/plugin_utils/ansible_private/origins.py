"""Where a value comes from, such as Ansible Vault. Ansible has no public way to tell."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.parsing.vault import is_encrypted_file
from ansible.release import __version__

# What !vault gives, up to ansible-core 2.18 and after it.
_VAULT_TYPES = ("AnsibleVaultEncryptedUnicode", "EncryptedString")
_HAS_TAGS = tuple(map(int, __version__.split(".")[:2])) >= (2, 19)
_ORIGIN = importlib.import_module("ansible._internal._datatag._tags").Origin if _HAS_TAGS else None


def is_inline_vault(value: object) -> bool:
    return type(value).__name__ in _VAULT_TYPES


def is_from_encrypted_file(text: str) -> bool:
    """Return whether Ansible has read a text from an encrypted file. One that it has computed has no such origin."""
    if _ORIGIN:
        origin = _ORIGIN.get_tag(text)
        path = origin and origin.path
    else:
        path = getattr(text, "ansible_pos", [None])[0]
    return bool(path) and is_encrypted(str(path))


def loaded_files(loader: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the path and the variables of each file of them that this process has loaded."""
    yield from ((path, found) for path, found in list(loader._FILE_CACHE.items()) if isinstance(found, dict))


def load_variables(loader: Any, path: str) -> Any:
    """Read a file of variables as Ansible's own plugin would, so that its Jinja can be evaluated."""
    return loader.load_from_file(path, **({"trusted_as_template": True} if _HAS_TAGS else {}))


@functools.cache
def is_encrypted(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as stream:
        return bool(is_encrypted_file(stream, count=64))
    return False
