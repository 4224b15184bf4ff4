"""Keep what Ansible Vault protects out of a report that is passed around."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import is_encrypted_file

from ...module_utils.kubelet.config import HIDDEN

# What !vault gives, up to ansible-core 2.18 and after it.
_VAULT_TYPES = ("AnsibleVaultEncryptedUnicode", "EncryptedString")
# These are Ansible's own, and grow with the inventory.
_ABOUT_ALL_HOSTS = ("groups", "hostvars", "vars", "play_hosts", "ansible_play_", "ansible_current_hosts")
# A shorter text is hidden only as a whole word, and a longer one also where a message has cut it short.
_TELLING_LENGTH = 12


def texts(task_vars: Mapping[str, Any], loader: Any) -> set[str]:
    """Return each text of a host's variables that is a !vault value, or comes from an encrypted file."""
    encrypted: set[str] = set()
    for path, variables in loader._FILE_CACHE.items():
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
            yield from _texts_in(item, is_encrypted)
    elif is_encrypted and isinstance(value, str):
        yield value


class Hider:
    def __init__(self, secrets: Iterable[str]) -> None:
        lines = {line.strip() for secret in secrets for line in secret.splitlines()} - {""}
        spellings = {each for line in lines for each in (line, json.dumps(line)[1:-1], repr(line)[1:-1])}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def __call__(self, value: Any) -> Any:
        """The report's own keys, which are plain words, and the kinds of findings stay."""
        if isinstance(value, Mapping):
            return {
                key if re.fullmatch("[a-z_]+", str(key)) else self(key): item if key == "kind" else self(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return list(map(self, value))
        return self._in_text(value) if isinstance(value, str) else value

    def _in_text(self, text: str) -> str:
        for secret in self._spellings:
            beginning = secret[:_TELLING_LENGTH]
            if beginning not in text:
                continue
            if len(secret) < _TELLING_LENGTH:
                text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", HIDDEN, text)
            else:
                text = text.replace(secret, HIDDEN)
                for cut_short in re.findall(rf"({re.escape(beginning)}.*?)\.\.\.", text):
                    text = text.replace(cut_short, HIDDEN) if secret.startswith(cut_short) else text
        return text
