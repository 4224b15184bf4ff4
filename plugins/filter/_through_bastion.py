# Copyright (c) The kubenode.provision project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
name: _through_bastion
short_description: The SSH options that lead through Kubespray's bastion (internal)
version_added: 0.1.0
author: The kubenode.provision project (@kubenode)
description:
  - Internal to the playbooks. It may change in any release.
options:
  _input:
    description: The bastion's variables.
    type: dict
    required: true
"""

EXAMPLES = """
- name: Use the playbook
  ansible.builtin.import_playbook: kubenode.provision.site
"""

RETURN = """
_value:
  description: A value for C(ansible_ssh_common_args).
  type: str
"""

import shlex
from collections.abc import Callable, Mapping


def through_bastion(bastion: Mapping[str, object], key_file: str, checks_host_keys: bool) -> str:
    options = {"-p": bastion.get("ansible_port"), "-l": bastion.get("ansible_user"), "-i": key_file}
    words = [word for flag, value in options.items() if value for word in (flag, str(value))]
    words += [] if checks_host_keys else ["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"]
    command = shlex.join([*words, "--", str(bastion.get("ansible_host") or "bastion")]).replace("%", "%%")
    return "-o " + shlex.quote(f"ProxyCommand=ssh -W '[%h]:%p' {command}")


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"_through_bastion": through_bastion}
