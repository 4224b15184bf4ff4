"""What decides which labels a machine gets."""

from __future__ import annotations

import re
from typing import NamedTuple, Pattern, Sequence

from ..discovery.catalog import SOURCES
from ..discovery.settings import Settings
from ..rules.rule import Rule
from .policy import Policy

LOCAL = "local"
CUSTOM = "custom"
KNOWN_SOURCES = frozenset([*SOURCES, LOCAL, CUSTOM])
ALL_SOURCES = KNOWN_SOURCES - {"fake"}


class Options(NamedTuple):
    feature_sources: frozenset[str] = ALL_SOURCES
    label_sources: frozenset[str] = ALL_SOURCES
    allowed: Pattern[str] = re.compile("")
    policy: Policy = Policy()
    settings: Settings = Settings()
    custom_rules: Sequence[Rule] = ()
    rules: Sequence[Rule] = ()
