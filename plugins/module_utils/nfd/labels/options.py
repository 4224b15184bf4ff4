"""What decides which labels a machine gets."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from ..discovery.catalog import SOURCES
from ..discovery.settings import Settings
from ..rules.patterns import ANYTHING, Regex
from ..rules.rule import Rule
from .policy import Policy, is_listed

LOCAL = "local"
CUSTOM = "custom"
KNOWN_SOURCES = frozenset([*SOURCES, LOCAL, CUSTOM])
ALL_SOURCES = KNOWN_SOURCES - {"fake"}


class LabelOptions(NamedTuple):
    feature_sources: frozenset[str] = ALL_SOURCES
    label_sources: frozenset[str] = ALL_SOURCES
    allowed: Regex = ANYTHING
    policy: Policy = Policy()
    settings: Settings = Settings()
    custom_rules: Sequence[Rule] = ()
    rules: Sequence[Rule] = ()
    follows_cluster: bool = False
    """Whether the cluster's NodeFeatureRule objects count too."""
    sets_taints: bool = False
    """Whether a playbook sets the taints of rules, so that they need no warning."""

    def allows(self, name: str) -> bool:
        return is_listed(self.allowed, name.rpartition("/")[2])
