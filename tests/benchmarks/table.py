"""One row of the results: our samples, a baseline's, and their ratio."""

from __future__ import annotations

import dataclasses
import html
import random
import statistics
from collections.abc import Callable, Sequence

Samples = Sequence[float]
HEADING = "| What | Ours | Beside | Theirs | Ratio (spread) | Target |\n| --- | --- | --- | --- | --- | --- |"
NO_PEER = "not measured: give NFD=FOLDER"


def p99(samples: Samples) -> float:
    return statistics.quantiles(samples, n=100)[98]


@dataclasses.dataclass
class Row:
    what: str
    beside: str
    unit: str
    ours: Samples
    theirs: Samples
    summary: Callable[[Samples], float] = statistics.median
    most_ratio: float | None = None
    """The target for ours divided by theirs."""
    most: float | None = None
    """The target for ours alone."""

    def ratio(self) -> str:
        """Return our figure over theirs, with its spread.

        The spread is the middle 90% of the ratios of 500 resamples.
        """
        if not self.theirs or not self.summary(self.theirs):
            return ""
        chance = random.Random(0)

        def resampled(samples: Samples) -> float:
            return self.summary(chance.choices(samples, k=len(samples)))

        ratios = sorted(resampled(self.ours) / resampled(self.theirs) for _ in range(500))
        spread = f" ({ratios[25]:.3g} to {ratios[474]:.3g})" if len(self.ours) > 1 else ""
        return f"{self.summary(self.ours) / self.summary(self.theirs):.3g}{spread}"

    def shown(self, samples: Samples) -> str:
        return self._with_unit(self.summary(samples))

    def verdict(self) -> str:
        ours, targets = self.summary(self.ours), {}
        if self.most is not None:
            targets[f"≤ {self._with_unit(self.most)}"] = ours <= self.most
        if self.most_ratio is not None and self.theirs:
            targets[f"ratio ≤ {self.most_ratio:g}"] = ours <= self.most_ratio * self.summary(self.theirs)
        return ", ".join(f"{target}: {'met' if is_met else '**missed**'}" for target, is_met in targets.items())

    def _with_unit(self, value: float) -> str:
        return (f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}").strip()

    def __str__(self) -> str:
        theirs = self.shown(self.theirs) if self.theirs else NO_PEER if "stock" in self.beside else ""
        return (
            f"| {self.what} | {self.shown(self.ours)} | {self.beside} | {theirs} | {self.ratio()} | {self.verdict()} |"
        )


def chart(rows: Sequence[Row]) -> str:
    """Draw our share of each baseline, which is the grey bar."""
    parts = []
    for number, row in enumerate(rows):
        y, share = 12 + number * 44, row.summary(row.ours) / row.summary(row.theirs)
        text = html.escape(f"{row.what}: {row.shown(row.ours)}; {row.beside}: {row.shown(row.theirs)}")
        parts.append(
            f'<text x="12" y="{y + 12}">{text}</text>\n'
            f'<rect x="12" y="{y + 18}" width="440" height="14" fill="#ced4da"/>\n'
            f'<rect x="12" y="{y + 21}" width="{max(440 * share, 1):.0f}" height="8" fill="#1864ab"/>\n'
        )
    size = f'width="720" height="{len(rows) * 44 + 16}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">\n'
        f'<rect {size} fill="white"/>\n{"".join(parts)}</svg>\n'
    )
