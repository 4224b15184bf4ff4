"""The plan as Markdown, for a change review. Unlike the screen, it names every host and every label in full."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ....module_utils.api import kinds
from . import screen
from .review import Review, Section, counted


def plan(review: Review, missing: Mapping[str, str] | None = None) -> str:
    blocks = ["# Plan of kubenode.provision", f"{review.headline()}." if review.sections else screen.NOTHING]
    if missing:
        blocks += ["## Not planned", "\n".join(f"- {_text(host)}: {_text(why)}" for host, why in missing.items())]
    if review.warnings:
        blocks.append("## Warnings")
        blocks.append("\n".join(f"- {_hosts(hosts)}: {_text(warning)}" for warning, hosts in review.warnings.items()))
    for section in review.sections:
        blocks += _section(section)
    batches = review.schedule.all_batches()
    if batches:
        blocks += ["## Order", f"{screen.order(review.schedule)}. A failure stops the rollout after its batch."]
        blocks.append("\n".join(f"{number}. {_hosts(batch)}" for number, batch in enumerate(batches, 1)))
    return "\n\n".join(blocks) + "\n"


def _section(section: Section) -> list[str]:
    blocks = [f"## On {counted(len(section.hosts), 'node')}", _hosts(section.hosts)]
    blocks += [f"Each {_text(note)}." for note in section.first_notes]
    if section.changes:
        rows = [
            f"| {_text(change.what)} | {_text(change.before)} → {_text(change.after)} | {_text(change.why)} |"
            for change in section.changes
        ]
        blocks.append("\n".join(["| What | Change | Why |", "| --- | --- | --- |", *rows]))
    blocks += _labels("Labels lost:", section.lost)
    blocks += _labels("Labels gained:", section.gained)
    return blocks + [f"Each {_text(note)}." for note in section.notes]


def _labels(title: str, labels: Mapping[str, str]) -> list[str]:
    """Return a title and a Markdown list of the labels, or nothing if there are none.

    A pair with a backtick, which only an annotation can hold, would end its code span, so it is escaped instead.
    """
    pairs = (kinds.pair(name, value) for name, value in labels.items())
    return [title, "\n".join(f"- {_text(pair)}" if "`" in pair else f"- `{pair}`" for pair in pairs)] if labels else []


def _hosts(hosts: Sequence[str]) -> str:
    return ", ".join(map(_text, hosts))


def _text(text: str) -> str:
    """Keep a user's text from being read as Markdown or HTML. An underscore inside a word never is."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
