"""Find the texts that Ansible Vault protects, and those that their keys show to be secrets."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils.host.secrets import Secrets
from ..ansible_private import origins
from .argument_specs import VARIABLES

# These are Ansible's own, and grow with the inventory.
_ABOUT_ALL_HOSTS = ("groups", "hostvars", "vars", "play_hosts", "ansible_play_", "ansible_current_hosts")
_SECRET_KEY = re.compile(r"(?i)(passw(or)?d|secret|token|authorization|headers?|credentials?|[a-z]_?key)$")
_JINJA = re.compile(r"(?s)\{\{.*\}\}|\{%.*%\}")
_ONLY_A_NAME = re.compile(r"\{\{ *(\w+) *\}\}")


class Vaulted:
    """The texts of one host's variables that are secret by their origin."""

    def __init__(self, task_vars: Mapping[str, Any], loader: Any) -> None:
        self._variables = task_vars
        self._loader = loader
        own_files = re.compile(rf"/host_vars/{re.escape(str(task_vars['inventory_hostname']))}(\.(ya?ml|json))?(/|$)")
        # Up to ansible-core 2.18, a text of a file in JSON does not know its origin.
        self._of_encrypted_files = {
            name
            for path, variables in origins.loaded_files(loader)
            if ("/host_vars/" not in path or own_files.search(path)) and origins.is_encrypted(path)
            for name in variables
        }
        self.texts = {text for name in task_vars for text in self._texts_of(name)}
        """It grows with each variable that `learn` is told of."""

    def learn(self, written: object, value: object, seen: Collection[str] = ()) -> None:
        """Add each text of a variable's `value` that an expression has made of a secret, such as with a filter."""
        if isinstance(written, Mapping) and isinstance(value, dict):
            for item, rendered in zip(written.values(), value.values(), strict=False):
                self.learn(item, rendered, seen)
        elif isinstance(written, list) and isinstance(value, list):
            for item, rendered in zip(written, value, strict=False):
                self.learn(item, rendered, seen)
        elif isinstance(written, str) and _JINJA.search(written):
            other = _ONLY_A_NAME.fullmatch(written)
            if other and other[1] in self._variables and other[1] not in seen:
                self.learn(self._variables[other[1]], value, [*seen, other[1]])
            elif self._reads_a_secret(written, set(), is_encrypted=False):
                self.texts.update(_texts_in(value, is_encrypted=True))

    def _texts_of(self, name: str) -> Iterator[str]:
        is_encrypted = name in self._of_encrypted_files
        value = self._variables[name]
        # A choice such as `absent` is one of our own words.
        is_our_word = isinstance(value, str) and value in VARIABLES.get(name, {}).get("choices", ())
        if not is_our_word and (is_encrypted or not name.startswith(_ABOUT_ALL_HOSTS)):
            yield from _texts_in(value, is_encrypted)

    def _reads_a_secret(self, written: object, seen: set[str], is_encrypted: bool) -> bool:
        """Return whether a value holds a secret, or an expression in it names a variable that does.

        Any word of an expression counts as a name, since `hostvars` and `lookup('vars')` take names as texts.
        """
        if any(not _ONLY_A_NAME.fullmatch(text) for text in _texts_in(written, is_encrypted)):
            return True
        expressions = (found for text in _written_texts(written) for found in _JINJA.findall(text))
        words = {word for found in expressions for word in re.findall(r"\w+", found)} - seen
        seen.update(words)
        named = [(self._variables[word], word in self._of_encrypted_files) for word in words & self._names]
        named += self._of_other_hosts(words) if "hostvars" in words else []
        return any(self._reads_a_secret(value, seen, is_from_vault) for value, is_from_vault in named)

    @functools.cached_property
    def _names(self) -> set[str]:
        return {name for name in self._variables if not name.startswith(_ABOUT_ALL_HOSTS)}

    def _of_other_hosts(self, names: Collection[str]) -> list[tuple[object, bool]]:
        """Return what any file has for these names. The expression has been evaluated, so its files are loaded."""
        files = origins.loaded_files(self._loader)
        return [(found[name], origins.is_encrypted(path)) for path, found in files for name in names if name in found]


def _texts_in(value: object, is_encrypted: bool) -> Iterator[str]:
    """Yield the secret texts in a value: all of them if it `is_encrypted`, and else those that come from a vault."""
    if origins.is_inline_vault(value):
        # What this run has no password for cannot have reached a node through it.
        with contextlib.suppress(AnsibleError):
            yield str(value)
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            # A node's facts hold thousands of plain texts, and each task comes through here.
            if is_encrypted or item.__class__ is not str:
                yield from _texts_in(item, is_encrypted)
    elif isinstance(value, str) and (is_encrypted or origins.is_from_encrypted_file(value)):
        yield str(value)


def _written_texts(value: object) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _written_texts(item)
    elif isinstance(value, str):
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
