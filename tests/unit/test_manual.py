"""Every example of variables in the manual can be planned, and the manual stays short."""

import json
import subprocess
from types import SimpleNamespace

import jinja2
import pytest

from lab import planning
from lab.collection import THIRD_RELEASE
from lab.containerd_folder import UNIT, ContainerdFolder
from lab.manual import EXAMPLES
from lab.pki import Authority
from lab.support import CHECKOUT
from plugins.module_utils.resources import registries
from plugins.plugin_utils.inputs import spelling
from plugins.plugin_utils.inputs.argument_specs import VARIABLES
from plugins.plugin_utils.inputs.request import ROLES
from plugins.plugin_utils.inputs.variables import Variables
from unit.test_boot_loaders import ENTRY, KERNEL, RED_HATS_RUNNER, lay_out_red_hat

SYSCTLS = {
    "kernel/osrelease": "6.12.0",
    "net/core/somaxconn": "4096",
    "vm/dirty_ratio": "20",
    "vm/max_map_count": "65530",
    "fs/inotify/max_user_instances": "128",
    "fs/inotify/max_user_watches": "8192",
    **dict.fromkeys(["vm/overcommit_memory", "kernel/panic_on_oops"], "1"),
    "vm/panic_on_oom": "0",
    "kernel/panic": "10",
    "kernel/keys/root_maxkeys": "1000000",
    "kernel/keys/root_maxbytes": "25000000",
}
MODULES = ("algif_aead", "dccp", "nf_conntrack", "nouveau")
RULE = {"name": "a rule from a file", "labels": {"example.com/from-file": "true"}}


@pytest.fixture
def node(machine, tmp_path, monkeypatch):
    """Give a node that has all that the examples name. Their mirrors are not asked."""
    monkeypatch.setattr(registries, "ask", lambda *given: None)
    lay_out_red_hat(machine)
    machine.at(ENTRY).write_text(machine.at(ENTRY).read_text().replace(KERNEL, "6.12.0"))
    machine.at("/run/systemd/system").mkdir(parents=True)
    machine.add_device("/proc/sys", SYSCTLS)
    machine.write("/proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n")
    machine.write("/proc/modules", "")
    machine.write("/proc/filesystems", "nodev\ttmpfs\n")
    machine.write("/lib/modules/6.12.0/modules.dep", "".join(f"kernel/{name}.ko:\n" for name in MODULES))
    machine.write("/sys/devices/system/cpu/online", "0-15\n")
    machine.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "0")
    machine.write("/sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never\n")
    machine.write("/etc/ssl/certs/harbor.pem", Authority(tmp_path).certificate.read_text())
    machine.write("/usr/bin/crun", "").chmod(0o755)
    containerd = ContainerdFolder(machine)

    def run(*command):
        if command[0] == containerd.program or command[-1] == UNIT:
            return containerd.run(*command)
        return "" if command[0].endswith("/ctr") else RED_HATS_RUNNER(*command)

    return SimpleNamespace(folder=machine, run=run)


def evaluated(value, folder):
    """Evaluate the Jinja of an example, with each file and secret that it names."""
    if isinstance(value, dict):
        return {key: evaluated(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [evaluated(each, folder) for each in value]
    if not (isinstance(value, str) and value.startswith("{{")):
        return value
    known = {"inventory_dir": folder, "vault_registry_password": "secret", "lookup": lambda *given: json.dumps([RULE])}
    text = jinja2.Template(value, undefined=jinja2.StrictUndefined).render(known)
    if text.startswith(str(folder)):
        (folder / text).write_text("[]")
    return text


@pytest.mark.parametrize(
    "example", [each for each in EXAMPLES if isinstance(each.content, dict)], ids=lambda each: each.place
)
def test_an_example_of_variables_is_planned(node, tmp_path, example):
    # `placed` is no setting: it shows the call of a filter.
    given = evaluated({name: value for name, value in example.content.items() if name != "placed"}, tmp_path)
    assert spelling.warnings(given) == []
    variables = Variables(given.get, names=given)
    for name in given.keys() & VARIABLES.keys():
        variables[name]
    variables.raise_problems()
    # This node has no API server to wait for.
    spec = planning.node_spec({**given, "feature_files_wait": False}, ROLES)
    assert planning.plan(node.folder, spec, node.run).actions


def test_the_manual_is_no_longer_than_that_of_0_3_0():
    pages = ["README.md", *(f"docs/{path.name}" for path in CHECKOUT.glob("docs/*.md"))]
    released = subprocess.check_output(
        ["git", "grep", "-h", "", THIRD_RELEASE, "--", "README.md", "docs/*.md"], cwd=CHECKOUT, text=True
    )
    assert sum(len((CHECKOUT / page).read_text().split()) for page in pages) <= len(released.split())
