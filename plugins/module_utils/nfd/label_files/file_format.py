"""The format of one file in features.d."""

from __future__ import annotations

import codecs
import math
from typing import NamedTuple

from ...host.times import parse_time

MAX_SIZE = 65536
EXPIRY = "# +expiry-time="
# To stock NFD this is a plain comment.
ONLY_IN_BOOT = "# kubenode-boot-id="
_LEFTOVERS = (
    "~",
    ".swp",
    ".swo",
    ".dpkg-old",
    ".dpkg-new",
    ".dpkg-dist",
    ".dpkg-tmp",
    ".rpmsave",
    ".rpmnew",
    ".rpmorig",
)


class LabelLine(NamedTuple):
    line: int
    name: str
    value: str
    expires: float = math.inf
    boot: str | None = None
    is_label: bool = True
    is_feature: bool = True

    def is_current(self, now: float, boot: str) -> bool:
        return now < self.expires and self.boot in (None, boot)


class Parsed(NamedTuple):
    entries: list[LabelLine]
    problems: list[tuple[int, str]]


def is_ignored(file_name: str) -> bool:
    """Return whether a file is passed over: a hidden one, or a leftover such as a backup.

    Hidden files let a producer write in peace. A leftover sorts after its original, and would override it.
    """
    return file_name.startswith(".") or file_name.endswith(_LEFTOVERS)


def parse(content: bytes) -> Parsed:
    parsed = Parsed([], [])
    # An expiry holds for the rest of the file, the other directives for the next entry alone.
    template = LabelLine(0, "", "")
    for number, raw in enumerate(_decode(content).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        line = raw.strip()
        if line.startswith(EXPIRY):
            expires = parse_time(line[len(EXPIRY) :].strip())
            if expires is None:
                parsed.problems.append((number, "The expiry time is invalid. Write it as in 2030-01-31T12:00:00Z."))
            else:
                template = template._replace(expires=expires)
        elif line.startswith(ONLY_IN_BOOT):
            template = template._replace(boot=line[len(ONLY_IN_BOOT) :])
        elif line == "# +no-label":
            template = template._replace(is_label=False)
        elif line == "# +no-feature":
            template = template._replace(is_feature=False)
        elif line.startswith("# +"):
            parsed.problems.append((number, "The directive is unknown. Use +expiry-time=, +no-label or +no-feature."))
        elif line and not line.startswith("#"):
            name, has_value, value = line.partition("=")
            parsed.entries.append(
                template._replace(line=number, name=name.strip(), value=value.strip() if has_value else "true")
            )
            template = template._replace(is_label=True, is_feature=True)
    return parsed


def _decode(content: bytes) -> str:
    """Decode a label file as UTF-8, or as UTF-16 if its BOM says so. No other kind of file may be in UTF-16."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
