"""What `capture` reads on a folder, and the files that it writes. tests/nodes/test_capture.py runs them."""

import json
import os
import sys
import tomllib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from lab import planning
from lab.collection import Ansible
from lab.containerd_folder import CERTS, INSTALLERS, ContainerdFolder
from lab.stand_ins import StandIns
from plugins.module_utils.capture import hosts_toml, node_object, reading
from plugins.module_utils.capture.authors import Authors
from plugins.module_utils.capture.item import Item
from plugins.module_utils.host import commands
from plugins.module_utils.host.root import Root
from plugins.module_utils.run.machine import Machine
from plugins.plugin_utils.capture import placing, text
from plugins.plugin_utils.capture.placing import Place
from unit.test_boot import MENU
from unit.test_boot import runner as with_grub

CAPTURE = "kubenode.provision.capture"
CACHE = "https://127.0.0.1:9"
MARK = "marked"


def read(machine, run=None, kubesprays=("",)):
    """Return the variables that a node's items give, and all that goes in comments."""
    node = Machine(Root(str(machine.path)), run or planning.runner(), sys.executable).look(planning.node_spec({}), {})
    items = reading.read(node, reading.Kubesprays(*kubesprays), "salt")
    written = text.of(items, str, text.VaultVariables())
    comments = " ".join(line.strip("# ") for line in written.splitlines() if line.lstrip().startswith("#"))
    return yaml.safe_load(written) or {}, comments


def set_sysctl(machine, file, name, value, live=None):
    path = machine.at(file)
    machine.write(file, f"{path.read_text() if path.exists() else ''}{name} = {value}\n")
    machine.write(f"/proc/sys/{name.replace('.', '/')}", f"{value if live is None else live}\n")


def test_sysctls_of_people_are_taken_and_those_of_the_distribution_are_not(machine):
    set_sysctl(machine, "/usr/lib/sysctl.d/50-default.conf", "kernel.sysrq", 438)
    set_sysctl(machine, "/etc/sysctl.d/99-cloudimg-ipv6.conf", "net.ipv6.conf.all.use_tempaddr", 0)
    set_sysctl(machine, "/etc/sysctl.d/10-old.conf", "vm.swappiness", 1)
    set_sysctl(machine, "/etc/sysctl.d/60-db.conf", "vm.swappiness", 10)
    set_sysctl(machine, "/etc/sysctl.d/60-db.conf", "net.ipv4.tcp_rmem", "4096 87380 1048576")
    set_sysctl(machine, "/etc/sysctl.d/60-db.conf", "fs.aio-max-nr", 70000, live=65536)
    set_sysctl(machine, "/etc/sysctl.d/70-guide.conf", "kernel.modules_disabled", 1)
    variables, comments = read(machine)
    assert variables == {"node_tuning_sysctls": {"vm.swappiness": "10", "net.ipv4.tcp_rmem": "4096 87380 1048576"}}
    assert "Set by /etc/sysctl.d/60-db.conf" in comments
    assert 'fs.aio-max-nr: "70000", set by /etc/sysctl.d/60-db.conf. The running node has 65536' in comments
    assert 'modules_disabled: "1", set by /etc/sysctl.d/70-guide.conf. `site` would refuse it' in comments


def test_what_would_differ_once_the_old_files_are_gone_stays_in_them(machine):
    file = "/etc/sysctl.d/50-site.conf"
    machine.write("/usr/lib/sysctl.d/50-site.conf", "kernel.pid_max = 4194304\n")
    machine.write(file, "-net.ipv4.conf.lo.rp_filter\nnet.ipv4.conf.*.rp_filter = 2\n")
    for name, value in {"net.ipv4.ip_forward": 1, "net.ipv4.conf.lo.forwarding": 0, "vm.swappiness": 10}.items():
        set_sysctl(machine, file, name, value)
    variables, comments = read(machine)
    assert variables == {"node_tuning_sysctls": {"vm.swappiness": "10"}}
    for words in ("exempts a key", "keep their order", f"{file}. It hides /usr/lib/sysctl.d/50-site.conf"):
        assert words in comments


@pytest.mark.parametrize("name", ["password", "auth_pass", "passphrase", "psk", "api_key"])
def test_a_modules_password_is_not_written(machine, name):
    machine.write("/etc/modprobe.d/site.conf", f"options ceph {name}={MARK}\n")
    variables, comments = read(machine)
    assert (variables, MARK in comments, "describes no such parameter" in comments) == ({}, False, False)


def test_kubesprays_own_sysctls_stay_with_kubespray(machine):
    machine.lay_out_as_kubespray()
    file = "/etc/sysctl.d/99-sysctl.conf"
    for name, value in {"net.ipv4.ip_forward": 1, "vm.swappiness": 10, "fs.aio-max-nr": 70000}.items():
        set_sysctl(machine, file, name, value)
    assert read(machine, kubesprays=(file, ["vm.swappiness"]))[0] == {"node_tuning_sysctls": {"fs.aio-max-nr": "70000"}}


def test_the_real_dpkg_tells_a_packages_file_from_an_edited_one(machine):
    files = {f"/etc/sysctl.d/{name}.conf": "a.b = 1\n" for name in ("stock", "edited")}
    sums = "".join(
        f" {path} {commands.run('md5sum', str(machine.write(path, content))).split()[0]}\n"
        for path, content in files.items()
    )
    package = "Package: a\nStatus: install ok installed\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n"
    machine.write("/var/lib/dpkg/status", f"{package}Conffiles:\n{sums}\n")
    machine.write("/var/lib/dpkg/info/a.list", "".join(f"{path}\n" for path in files))
    for name in ("edited", "own"):
        machine.write(f"/etc/sysctl.d/{name}.conf", "a.b = 2\n")
    authors = Authors(Root(str(machine.path)), commands.run)
    found = [authors.is_of_people(f"/etc/sysctl.d/{name}.conf") for name in ("stock", "edited", "own")]
    assert found == [False, True, True]


def test_modules_with_their_blocks_and_options(machine):
    known = ("br_netfilter", "ip_vs", "sctp", "dccp", "vcan")
    machine.write("/lib/modules/6.1.0-13-amd64/modules.dep", "".join(f"kernel/{name}.ko:\n" for name in known))
    machine.write("/proc/modules", "br_netfilter 1 0 - Live 0x0\nip_vs 1 0 - Live 0x0\n")
    machine.write("/sys/module/br_netfilter/initstate", "live\n")
    machine.write("/sys/module/ip_vs/initstate", "live\n")
    machine.write("/sys/module/ip_vs/parameters/conn_tab_bits", "13\n")
    machine.write("/etc/modules-load.d/k8s.conf", "# For pods\nbr-netfilter\nvcan\n")
    lines = "blacklist sctp\ninstall dccp /bin/false\noptions ip_vs \\\n  conn_tab_bits=13\nsoftdep a pre: b\n"
    machine.write("/etc/modprobe.d/site.conf", lines)
    variables, comments = read(machine)
    assert variables == {
        "node_tuning_modules": ["br_netfilter"],
        "node_tuning_blocked_modules": ["sctp", "dccp"],
        "node_tuning_module_options": {"ip_vs": {"conn_tab_bits": "13"}},
    }
    assert "[vcan], set by /etc/modules-load.d/k8s.conf. The running node does not have it" in comments
    assert "Unlike that line, our block makes a modprobe of it fail" in comments
    assert "softdep a, set by /etc/modprobe.d/site.conf" in comments


def test_kernel_arguments_that_no_installer_gave(machine):
    added = "iommu=pt hugepagesz=2M hugepages=8"
    machine.write("/etc/debian_version", "13")
    machine.write("/boot/grub/grub.cfg", MENU.replace(" quiet", f" quiet {added} nosmt"))
    machine.write("/etc/default/grub", 'GRUB_CMDLINE_LINUX_DEFAULT="quiet iommu=pt"')
    more = 'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT hugepagesz=2M hugepages=8 nosmt"'
    machine.write("/etc/default/grub.d/90-db.cfg", more)
    machine.write("/proc/cmdline", f"BOOT_IMAGE=/vmlinuz root=UUID=1 ro quiet {added}\n")
    machine.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "8\n")
    variables, comments = read(machine, with_grub())
    assert variables == {"node_boot_kernel_args": added.split()}
    assert "[nosmt], set by /etc/default/grub.d/90-db.cfg. The running node does not have it" in comments


def test_mirrors_are_taken_with_their_options_and_no_secret(machine):
    registry = '[plugins."io.containerd.grpc.v1.cri".registry'
    login = f'{registry}.configs."a.invalid".auth]\nusername = "me"\npassword = "{MARK}"\n'
    containerd = ContainerdFolder(machine, config=f'{INSTALLERS}{registry}]\nconfig_path = "{CERTS}"\n{login}')
    resolving = 'capabilities = ["pull", "resolve"]\n'
    files = {
        "docker.io": f'server = "https://docker.io"\n[host."{CACHE}"]\n{resolving}',
        "quay.io": f"[host.'{CACHE}']\ncapabilities = ['pull']\nskip_verify = true\nheader.X-Key = '{MARK}'\n",
        "ghcr.io": f'[host."https://me:{MARK}@127.0.0.1:9"]\n{resolving}',
        "gcr.io": "[host",
    }
    for name, content in files.items():
        machine.write(f"{CERTS}/{name}/hosts.toml", content)
    variables, comments = read(machine, containerd.run)
    options = {"header": {"X-Key": ["{{ vault_quay_io }}"]}, "skip_verify": True, "capabilities": ["pull"]}
    assert variables == {"image_pulls_mirrors": {"docker.io": [CACHE], "quay.io": [{"url": CACHE, **options}]}}
    for words in ("as vault_quay_io", "holds a login", "The file cannot be read", "image_pulls_logins: a.invalid"):
        assert words in comments
    assert MARK not in comments


texts = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=8)


@given(st.dictionaries(texts, st.dictionaries(texts, st.booleans() | texts | st.lists(texts, max_size=2), max_size=3)))
def test_a_hosts_file_is_read_as_a_toml_parser_reads_it(hosts):
    def toml(value):
        return json.dumps(value, ensure_ascii=False)

    lines = []
    for url, fields in hosts.items():
        lines += [f"[host.{toml(url)}] # a", *(f" {toml(key)} = {toml(value)}" for key, value in fields.items())]
    assert hosts_toml.parse("\r\n".join(lines)) == tomllib.loads("\r\n".join(lines))


def test_labels_and_taints_of_programs_go_in_comments():
    def managed(manager, label):
        return {"manager": manager, "fieldsV1": {"f:metadata": {"f:labels": {f"f:{label}": {}}}}}

    labels = {"rack": "r1", "kubernetes.io/os": "linux", "pool": "a", "nvidia.com/gpu.present": "true"}
    managers = ["kubectl-label", "kubelet", "kubelet", "gpu-operator"]
    taints = [
        {"key": "db", "value": "a", "effect": "NoSchedule"},
        {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"},
        {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"},
    ]
    node = {
        "metadata": {
            "uid": "1",
            "resourceVersion": "1",
            "labels": labels,
            "managedFields": list(map(managed, managers, labels)),
        },
        "spec": {"taints": taints},
    }
    written = text.of([*node_object.labels(node), *node_object.taints(node, None)], str, text.VaultVariables())
    assert yaml.safe_load(written) == {"node_admin_labels": {"rack": "r1"}, "node_admin_taints": ["db=a:NoSchedule"]}
    for words in ("set by gpu-operator", "pool=a, set by kubelet", "control-plane", "unschedulable"):
        assert words in written


@given(st.text(max_size=20), st.text(max_size=20))
def test_a_nodes_text_stays_text(value, source):
    written = text.of([Item("node_tuning_sysctls", "a.b", value, source)], str, text.VaultVariables())
    assert yaml.safe_load(written.replace(": !unsafe ", ": ", 1)) == {"node_tuning_sysctls": {"a.b": value}}


@given(
    st.dictionaries(st.sampled_from("abcd"), st.sets(st.sampled_from("xyz")), min_size=1),
    st.lists(st.sets(st.sampled_from("abcde")), max_size=4),
)
def test_each_host_gets_what_it_has_once_and_an_unread_one_gets_nothing(keys, members):
    groups = {f"group{number}": hosts for number, hosts in enumerate(members)}
    found = {host: [Item("node_tuning_sysctls", key, "1", "") for key in sorted(own)] for host, own in keys.items()}
    places = placing.placed(found, groups)
    for host in "abcde":
        own = [Place("host", host), *(Place("group", name) for name in groups if host in groups[name])]
        assert sorted(item.key for place in own for item in places.get(place, ())) == sorted(keys.get(host, ()))


@pytest.fixture
def fleet(installed, tmp_path):
    made = StandIns(Ansible(installed, tmp_path), "a", "b", "c")
    for name, node in made.nodes.items():
        set_sysctl(node, "/etc/sysctl.d/60-site.conf", "vm.swappiness", 10)
        set_sysctl(node, "/etc/sysctl.d/60-site.conf", "fs.aio-max-nr", 80000 if name == "c" else 70000)
    return made


def files_below(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.portable
def test_the_files_give_each_node_what_it_has_and_show_no_secret(fleet, tmp_path):
    set_sysctl(fleet["a"], "/etc/sysctl.d/70-key.conf", "net.ipv4.tcp_fastopen_key", MARK)
    set_sysctl(fleet["a"], "/etc/sysctl.d/70-key.conf", "kernel.core_pattern", "{{ lookup('pipe', 'id') }}")
    fleet["b"].set_kubelet_config(maxPods=50, staticPodURLHeader={"Authorization": [MARK]})
    fleet["b"].set_swap("/swap.img")
    before = files_below(fleet["a"].path)
    inventory = fleet.inventory({"kubenode_capture_dir": "out"}, web=["a", "b"])
    outcome = fleet.ansible.run(CAPTURE, inventory, "-vvv").succeeded()
    assert files_below(fleet["a"].path) == before
    written = {name: content.decode() for name, content in files_below(tmp_path / "out").items()}
    assert MARK not in outcome.output + str(written)
    assert "Put vault_net_ipv4_tcp_fastopen_key in your vault" in outcome.output
    assert yaml.safe_load(written["group_vars/all.yml"]) == {"node_tuning_sysctls": {"vm.swappiness": "10"}}
    assert yaml.safe_load(written["group_vars/web.yml"]) == {"node_tuning_sysctls__web": {"fs.aio-max-nr": "70000"}}
    assert yaml.safe_load(written["host_vars/b.yml"]) is None
    assert "maxPods: 50" in written["host_vars/b.yml"]
    assert "swap: /swap.img: 512M" in written["host_vars/b.yml"]
    assert fleet.ansible.run(CAPTURE, inventory).succeeded().changed == 0

    for folder in ("group_vars", "host_vars"):
        os.rename(tmp_path / "out" / folder, tmp_path / folder)
    live = [files_below(node.at("/proc/sys")) for node in fleet.nodes.values()]
    variables = {"nfd_worker_state": "absent", "vault_net_ipv4_tcp_fastopen_key": MARK}
    fleet.site(variables, "-e", "kubenode_serial=100%", web=["a", "b"]).succeeded()
    assert [files_below(node.at("/proc/sys")) for node in fleet.nodes.values()] == live
    assert "fs.aio-max-nr = 80000" in fleet["c"].at("/etc/sysctl.d/zz-kubenode-tuning.conf").read_text()


@pytest.mark.parametrize("rival", ["group_vars/all.yml", "group_vars/all.yaml"])
def test_no_file_is_overwritten_or_hidden(fleet, tmp_path, rival):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / rival).write_text("mine: 1\n")
    said = fleet.ansible.run(CAPTURE, fleet.inventory({"kubenode_capture_dir": "."})).failed().said
    assert f"in its way: {tmp_path / rival}" in said
    assert files_below(tmp_path / "group_vars") == {rival.partition("/")[2]: b"mine: 1\n"}
    assert not (tmp_path / "host_vars").exists()


def test_a_host_that_was_not_read_gets_no_value_through_its_group(fleet, tmp_path):
    fleet["c"].write("/unreachable", "")
    inventory = fleet.inventory({}, web=["a", "b"])
    assert "These hosts were not read: c: " in fleet.ansible.run(CAPTURE, inventory).failed().said.replace("\\n", " ")
    assert not (tmp_path / "kubenode-capture").exists()
    fleet.ansible.run(CAPTURE, inventory, "--limit=!c").succeeded()
    assert list(files_below(tmp_path / "kubenode-capture")) == ["group_vars/web.yml"]
