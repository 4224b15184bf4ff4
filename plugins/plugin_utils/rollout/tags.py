"""Which roles `--tags` and `--skip-tags` leave to `site`.

One task does the work of every role, so that they share a transaction. It runs `always`, and reads the tags itself.
"""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping, Sequence
from typing import Any


def chosen_roles(
    roles: Sequence[str], inherited: Sequence[str], run_tags: Collection[str], skip_tags: Collection[str]
) -> list[str]:
    """Return the roles that the run's tags select.

    `inherited` are the tags that the user has put on `import_playbook`.
    """
    return [role for role in roles if _runs({role, *inherited}, set(run_tags), set(skip_tags))]


def of_task(roles: Sequence[str], inherited: Sequence[str], task_vars: Mapping[str, Any]) -> list[str]:
    return chosen_roles(roles, inherited, task_vars["ansible_run_tags"], task_vars["ansible_skip_tags"])


def _runs(tags: set[str], run_tags: set[str], skip_tags: set[str]) -> bool:
    """Return whether Ansible would run a task that has these tags."""
    by_default = set() if "never" in tags else {"all", "tagged"}
    is_chosen = "always" in tags or bool(run_tags & (tags | by_default))
    skipped_by = tags | {"tagged"} | (set() if "always" in tags else {"all"})
    return is_chosen and not skip_tags & skipped_by


def warnings(roles: Sequence[str], chosen: Sequence[str], given: Collection[str]) -> list[str]:
    """Warn if the tags choose no role, and of each tag that is nearly a role's name.

    A tag that is not ours may be another playbook's, so only a near miss gets a warning.
    """
    found = [] if chosen else [f"The tags leave site nothing to do. Its own are {', '.join(roles)}."]
    for tag in sorted(set(given) - set(roles)):
        close = difflib.get_close_matches(tag, roles, n=1, cutoff=0.8)
        found += [f"site has no tag {tag}. Did you mean {role}?" for role in close]
    return found
