"""The texts that must not show. Whatever leaves a node or a task as text passes through `Secrets.hide`."""

from __future__ import annotations

import json
import re
from typing import Any, Iterable, Mapping

from .store import Store

HIDDEN = "(hidden)"
# With it, an old value is still hidden in the run that replaces it, and by programs that have no inventory.
STORE = Store("secrets.json", format=1, mode=0o600)
# A shorter text is hidden only as a whole word, and a longer one also where a message has cut it short.
_TELLING_LENGTH = 12
# The keys whose values are never a user's, and by which programs sort findings and entries of the history.
_OUR_WORDS = ("kind", "severity", "outcome")
_SECRET_NAME = re.compile(r"(?i)passw|passphrase|secret|token|credential|(key|(\b|_)(pass|pwd|psk|pin))$")
_LOGIN = re.compile(r"(?i)(passw(or)?d|secret|token|key)\w*=|:.*@|://")


def names_a_secret(name: str) -> bool:
    """Return whether the name of a module's option or a kernel argument suggests that its value is a secret."""
    return bool(_SECRET_NAME.search(name))


def may_be_secret(argument: str) -> bool:
    """Return whether the value of a kernel argument that someone else has set may be a secret, or hold a login."""
    name, dummy, value = argument.partition("=")
    return bool(value) and (names_a_secret(name) or bool(_LOGIN.search(argument)))


def recorded(state_dir: str) -> dict[str, list[str]]:
    """Return the secrets of each part's settings on this node."""
    return STORE.load(state_dir, lambda stored: {part: list(texts) for part, texts in stored["parts"].items()}) or {}


class Secrets:
    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._spellings: list[str] = []
        self.add(texts)

    def add(self, texts: Iterable[str]) -> None:
        """Add texts to hide. Each line counts by itself, also as it looks once it is quoted or tidied."""
        lines = {line.strip() for text in texts for line in text.splitlines()}
        lines |= {" ".join(line.split()).rstrip("/") for line in lines}
        spellings = {each for line in lines - {""} for each in (line, json.dumps(line)[1:-1], repr(line)[1:-1])}
        self._spellings = sorted(spellings.union(self._spellings), key=len, reverse=True)

    def add_recorded(self, state_dir: str) -> None:
        self.add(text for texts in recorded(state_dir).values() for text in texts)

    def are_in(self, value: Any) -> bool:
        return bool(self.hide(value) != value)

    def hide(self, value: Any) -> Any:
        """Return the value with every secret in it hidden, at any depth.

        Our own keys, which are plain words, and the values that are words of ours stay.
        """
        if isinstance(value, Mapping):
            return {
                key if re.fullmatch("[a-z_]+", str(key)) else self.hide(key): item
                if key in _OUR_WORDS
                else self.hide(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return list(map(self.hide, value))
        return self._in_text(value) if isinstance(value, str) else value

    def hide_in_settings(self, value: Any) -> Any:
        """Hide the secrets in settings, also in numbers and in every key.

        A vaulted text may have become a number there.
        """
        if isinstance(value, dict):
            return {self.hide(key): self.hide_in_settings(item) for key, item in value.items()}
        return HIDDEN if type(value) in (int, float) and str(value) in self._spellings else self.hide(value)

    def hide_in_diff(self, diff: Mapping[str, str]) -> dict[str, str]:
        hidden: dict[str, str] = self.hide(diff)
        if hidden["before"] == hidden["after"] and diff["before"] != diff["after"]:
            hidden["after"] += "# A hidden value changes.\n"
        return hidden

    def _in_text(self, text: str) -> str:
        for secret in self._spellings:
            beginning = secret[:_TELLING_LENGTH]
            if beginning.lower() not in text.lower():
                continue
            if len(secret) < _TELLING_LENGTH:
                text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", HIDDEN, text)
            else:
                text = re.sub(re.escape(secret), HIDDEN, text, flags=re.IGNORECASE)
                for cut_short in re.findall(rf"({re.escape(beginning)}.*?)\.\.\.", text):
                    text = text.replace(cut_short, HIDDEN) if secret.startswith(cut_short) else text
        return text
