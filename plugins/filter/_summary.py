# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
name: _summary
short_description: Say what a rollout changed where (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
description:
  - Internal to the playbook C(kubenode.provision.site). It may change in any release.
options:
  _input:
    description: Each host's plan, with its state and its changes.
    type: dict
    required: true
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = """
_value:
  description: The C(lines) to show, and whether the rollout has C(stopped).
  type: dict
"""

from collections.abc import Callable, Mapping
from typing import Any

_TROUBLE = {"failed": "FAILED", "begun": "LOST while it was being changed"}
_LEFT = {"planned": "Not changed, because the rollout stopped", "rolled": "Label files not written"}


def summary(plans: Mapping[str, Mapping[str, Any]], check_mode: bool) -> dict[str, object]:
    """Hosts with the same story share their lines."""
    stopped = any(plan["state"] in _TROUBLE for plan in plans.values())
    stories: dict[tuple[str, ...], list[str]] = {}
    for host, plan in plans.items():
        if plan["changes"]:
            stories.setdefault(("Would change" if check_mode else "Changed", *plan["changes"]), []).append(host)
        if plan["state"] in _TROUBLE:
            error = str(plan.get("error", "")).removeprefix(f"{host}: ")
            stories.setdefault((_TROUBLE[plan["state"]], *error.splitlines()), []).append(host)
        elif stopped and (plan["state"] == "planned" or (plan["state"] == "rolled" and plan["needs"]["files"])):
            stories.setdefault((_LEFT[plan["state"]],), []).append(host)
    lines = []
    for (title, *details), hosts in stories.items():
        lines += [f"{title}: {', '.join(hosts)}", *(f"  {detail}" for detail in details)]
    return {"lines": lines or ["Nothing changed."], "stopped": stopped}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"_summary": summary}
