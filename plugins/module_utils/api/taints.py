"""Taints, as kubectl writes them and as a Node holds them."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    @classmethod
    def from_text(cls, text: str) -> Taint:
        rest, colon, effect = text.strip().rpartition(":")
        key, dummy, value = (rest if colon else effect).partition("=")
        return cls(key, value, effect if colon else "")

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Taint:
        return cls(given["key"], given.get("value") or "", given["effect"])

    @property
    def slot(self) -> str:
        """The key and the effect, which identify a taint: a Node has one value for each such pair."""
        return f"{self.key}:{self.effect}"

    def text(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else self.slot
