"""One thing that `capture` has found on a node."""

from __future__ import annotations

from typing import Any, NamedTuple

SECRET = "$secret"
"""The key that marks a mapping as standing for a secret text. Its value is the same for the same text, in one run."""


class Item(NamedTuple):
    variable: str
    key: str
    """Its key in a variable that is a mapping. In one that is a list, it says what the items are for."""
    value: Any
    source: str
    """The file that sets it, or whoever has set it."""
    why_not: str = ""
    """With this, it goes in a comment, and not in the variable."""

    def left_out(self, why: str) -> Item:
        """Return the item as a comment. The first reason stays, and an empty one changes nothing."""
        return self._replace(why_not=self.why_not or why)


def unless_in_effect(item: Item, live: object, is_same: bool) -> Item:
    """Leave out a value that a file has and the running node has not, since a run would then change the node."""
    found = "The running node does not have it." if live is None else f"The running node has {live}."
    return item if is_same else item.left_out(found)
