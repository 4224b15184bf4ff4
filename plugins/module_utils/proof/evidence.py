"""What was checked after a change, and what was not."""

from __future__ import annotations

FAILED_BEFORE = "did not work before the change either"


class Evidence:
    def __init__(self) -> None:
        self._why_not: dict[str, str | None] = {}
        self.warnings: list[str] = []

    def checked(self, name: str) -> None:
        self._why_not[name] = None

    def not_checked(self, name: str, why: str = "") -> None:
        self._why_not.setdefault(name, why)

    def warn(self, text: str) -> None:
        """Add a warning, unless it is empty or an earlier round of the proof has given it."""
        if text and text not in self.warnings:
            self.warnings.append(text)

    def lines(self) -> list[str]:
        """Return one line for the run's output, or none before anything was tried. Each reason is given once."""
        if not self._why_not:
            return []
        by_reason: dict[str | None, list[str]] = {}
        for name, why in self._why_not.items():
            by_reason.setdefault(why, []).append(name)
        checked = ", ".join(by_reason.pop(None, []))
        left = "; ".join(", ".join(names) + (f" ({why})" if why else "") for why, names in by_reason.items())
        return [f"Checked: {checked or 'nothing'}. Not checked: {left or 'nothing'}."]
