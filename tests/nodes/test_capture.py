"""A fleet that people have set up by hand is captured and adopted, and its old files are deleted."""

import json

import pytest

from lab import parts
from lab.collection import SITE
from lab.main_job import NO_POD
from lab.node import REBOOT
from lab.registry import PLAIN, SlowRegistry, new_images
from lab.systems import Need

CERTS = "/etc/containerd/certs.d"
SHARED = {
    "/etc/sysctl.d/60-site.conf": "# From a guide\r\nnet.core.somaxconn = 1024\r\nfs.aio-max-nr=70000",
    "/etc/modules-load.d/site.conf": "dummy\n",
    "/etc/modprobe.d/site.conf": "install algif_aead /bin/false\noptions ip_vs conn_tab_bits=13\n",
}
OWN = [
    {"/etc/sysctl.d/70-db.conf": "vm.swappiness = 1\nnet/ipv4/tcp_rmem = 4096\t87380 1048576\n"},
    {"/etc/sysctl.d/70-web.conf": "vm.swappiness = 30\nnet.ipv4.ip_local_reserved_ports = 9000,9001\n"},
]
MIRROR = f'[host."http://{PLAIN}"]\n  capabilities = ["pull", "resolve"]\n'
OF_THE_KERNEL = {
    "/etc/default/grub.d/90-site.cfg": 'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT iommu=pt"\n',
    "/etc/sysctl.d/80-pages.conf": "vm.nr_hugepages = 8\n",
}
SYSCTLS = (
    *("net.core.somaxconn", "fs.aio-max-nr", "vm.swappiness", "vm.nr_hugepages"),
    *("net.ipv4.tcp_rmem", "net.ipv4.ip_local_reserved_ports"),
)
OF_MODULES = """grep -c ^dummy /proc/modules; modprobe algif_aead 2>/dev/null; grep -c ^algif_aead /proc/modules
modprobe ip_vs; cat /sys/module/ip_vs/parameters/conn_tab_bits"""
TAINT = {"key": "example.com/db", "value": "a", "effect": "PreferNoSchedule"}


def in_effect(lab, node):
    found = lab.admin.node(node.name)
    labels = {name: value for name, value in found["metadata"]["labels"].items() if name.startswith("example.com/")}
    arguments = sorted(node.run("cat /proc/cmdline").split()) if not node.is_uml else []
    taints = [taint for taint in found["spec"].get("taints", []) if taint["key"] == TAINT["key"]]
    return node.sysctls(*SYSCTLS), node.run(OF_MODULES).split(), labels, taints, arguments


def move_in(lab, node, files):
    SlowRegistry(lab.admin, node)
    for path, content in {**files, f"{CERTS}/far.invalid/hosts.toml": MIRROR}.items():
        node.write(path, content)
    node.run(f"chown ops {CERTS}/far.invalid/hosts.toml")
    node.run(f"""sed -i "0,/config_path = ''/s||config_path = '{CERTS}'|" /etc/containerd/config.toml""")
    if node.is_uml:
        node.run("sysctl -q --system; modprobe dummy; systemctl restart containerd")
    else:
        node.run("update-grub")
        node.reboot()
    labels = {"example.com/site": "a", "example.com/rack": node.name}
    lab.admin.call("PATCH", f"/api/v1/nodes/{node.name}?fieldManager=kubectl-label", {"metadata": {"labels": labels}})


@pytest.mark.long
@pytest.mark.lab(nodes=2)
@pytest.mark.parametrize(
    "more",
    [
        pytest.param({}, marks=pytest.mark.ci, id="no boot loader"),
        pytest.param(
            OF_THE_KERNEL, marks=pytest.mark.lab(needs=[Need.BOOT_LOADER, Need.HUGE_PAGES]), id="GRUB and huge pages"
        ),
    ],
)
def test_nothing_in_effect_changes_and_the_old_files_can_go(ansible, lab, more):
    files = {node.name: {**SHARED, **own, **more} for node, own in zip(lab.nodes, OWN, strict=True)}
    for node in lab.nodes:
        move_in(lab, node, files[node.name])
    lab.admin.call("PATCH", "/api/v1/nodes/node1?fieldManager=kubectl-taint", {"spec": {"taints": [TAINT]}})
    before = [in_effect(lab, node) for node in lab.nodes]
    assert before[0][1] == ["1", "0", "13"]
    runs = [(node.run_of("kubelet"), node.run_of("containerd"), node.boot_id()) for node in lab.nodes]

    def run(playbook, *options, **variables):
        hosts = {node.name: node.host_variables() for node in lab.nodes}
        variables = {"kubenode_kubeconfig": lab.kubeconfig, **NO_POD, **variables}
        return ansible.run(playbook, json.dumps({"all": {"hosts": hosts, "vars": variables}}), *options)

    untouched = parts.state_of(lab, lab.nodes[0])
    run("kubenode.provision.capture", kubenode_capture_dir=".").succeeded()
    assert parts.state_of(lab, lab.nodes[0]) == untouched
    assert "# Set by /etc/sysctl.d/60-site.conf" in (ansible.folder / "group_vars/all.yml").read_text()
    assert "kubenode_adopt: true" in run(SITE, "--check").failed().said

    said = run(SITE, kubenode_adopt=True).succeeded().said
    assert said.count("kubenode_adopt takes") >= 5, said
    assert [in_effect(lab, node) for node in lab.nodes] == before
    assert [(node.run_of("kubelet"), node.run_of("containerd"), node.boot_id()) for node in lab.nodes] == runs

    boots = [node.boot_id() for node in lab.nodes]
    for node in lab.nodes:
        node.run(f"rm {' '.join(files[node.name])}; {'update-grub' if more else ':'}")
        node.run(REBOOT)
    for node, boot in zip(lab.nodes, boots, strict=True):
        node.wait_for_boot_after(boot)
    assert [in_effect(lab, node) for node in lab.nodes] == before
    registry = SlowRegistry(lab.admin, lab.nodes[0])
    registry.run_pods(*new_images(1, registry="far.invalid"))
    assert run(SITE).succeeded().changed == 0

    run(SITE, "--limit=node1", "--tags=image_pulls", "-e", "image_pulls_state=absent").succeeded()
    assert lab.nodes[0].run(f"cd {CERTS}/far.invalid; stat -c '%n %U' *; cat *") == f"hosts.toml ops\n{MIRROR}"
