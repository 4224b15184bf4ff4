"""containerd under our settings, while its installer goes on changing it."""

import re

import pytest

from lab.cluster import inventory
from lab.collection import SECOND_RELEASE, SITE, Ansible, install_commit
from lab.container_images import POD_IMAGE
from lab.main_job import NO_POD
from lab.parts import HANDLER, run_with_the_handler
from lab.registry import PLAIN, SlowRegistry, new_images
from lab.selection import on_containerd
from lab.support import wait_for
from plugins.module_utils.kubelet.config import merge

CONFIG = "/etc/containerd/config.toml"
RUNC = {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": True}}
# With containerd's defaults alone, a lab node would run no pod.
OF_THE_LAB = {
    "sandbox_image": POD_IMAGE,
    "disable_apparmor": True,
    "containerd": {"runtimes": {"runc": RUNC, "other": HANDLER}},
}
WANTED = {**NO_POD, "node_runtime_config": {"plugins": {"io.containerd.grpc.v1.cri": OF_THE_LAB}}}
AS_NVIDIAS_TOOLKIT = f"""
mkdir -p /etc/containerd/conf.d; sed -i '/^imports/d; 1i imports = ["/etc/containerd/conf.d/*.toml"]' {CONFIG}
containerd config default | sed 's/max_container_log_line_size = .*/max_container_log_line_size = 777/; /^imports/d' \\
  > /etc/containerd/conf.d/99-nvidia.toml
"""
MOVE = """
mv /usr/bin/containerd /usr/bin/ctr /usr/local/bin
sed -i s,/usr/bin/containerd,/usr/local/bin/containerd, /usr/lib/systemd/system/containerd.service
systemctl daemon-reload
"""


def journal(node):
    return node.run("journalctl --unit=containerd --output=cat | grep starts.with; true")


def settings(node):
    return node.run("cat $(tr '\\0' '\\n' < /proc/$(pgrep --exact containerd)/cmdline | tail -1)")


@pytest.mark.parametrize("version", on_containerd("1.7", "2.1", "2.3"))
def test_containerd_starts_with_our_handler_whatever_its_installer_does(direct, lab, node, version):
    direct.keep(WANTED)
    for edit in (f"rm {CONFIG}", f"containerd config default > {CONFIG}", AS_NVIDIAS_TOOLKIT, MOVE):
        node.run(f"set -e; {edit}\nsystemctl restart containerd")
        run_with_the_handler(lab, node)
    assert "max_container_log_line_size = 777" in settings(node)
    before = node.run_of("containerd")
    direct.keep(WANTED)
    assert node.run_of("containerd") == before

    # As after an upgrade, containerd no longer takes one of our settings.
    record = "/var/lib/kubenode/containerd.json"
    node.write(record, node.run(f"cat {record}").replace('"disable_apparmor"], true', '"disable_apparmor"], "x"'))
    node.run("systemctl restart containerd")
    assert "starts with the last settings of kubenode.provision that worked" in journal(node)
    run_with_the_handler(lab, node)
    node.run(f"echo >> {CONFIG}; systemctl restart containerd")
    assert "starts without the settings of kubenode.provision" in journal(node)
    assert "runtimes.other" in str(direct.keep(WANTED)["changes"])
    run_with_the_handler(lab, node)


@pytest.mark.ci_sample(1)
@pytest.mark.parametrize("version", on_containerd("1.7", "2.3"))
def test_only_a_config_that_containerd_refuses_makes_it_start_without_ours(direct, lab, node, version):
    def restart_until_up(mending="true"):
        node.run(f"! systemctl restart containerd; {mending}")
        wait_for("containerd", lambda: node.run("systemctl is-active containerd; true") == "active\n", 90, 0.5)

    node.run("ip address add 192.0.2.1/32 dev lo")
    direct.keep(merge(WANTED, {"node_runtime_config": {"metrics": {"address": "192.0.2.1:1338"}}}))
    database = "/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db"
    node.run(f"chattr +i {database}")
    restart_until_up(f"chattr -i {database}")
    assert "kubenode.provision" not in journal(node)
    run_with_the_handler(lab, node)

    node.run("mv /usr/bin/python3 /usr/bin/python3.gone; systemctl restart containerd")
    assert "starts with the last settings" in journal(node)
    assert "runtimes.other" in settings(node)
    node.run(
        f"sed -i '1i oom_score = -5' {CONFIG}; sed -i '2,$ {{/^oom_score/d}}' {CONFIG}; systemctl restart containerd"
    )
    assert node.run("cat /proc/$(pgrep --exact containerd)/oom_score_adj") == "-5\n"
    node.run("mv /usr/bin/python3.gone /usr/bin/python3")

    node.run("ip address del 192.0.2.1/32 dev lo")
    restart_until_up()
    assert re.search("starts without the settings of kubenode.provision: .*192.0.2.1:1338", journal(node))
    lab.assert_serves(node)


@pytest.mark.lab(containerd="2.1")
def test_with_no_python_a_config_that_keeps_failing_gives_way_to_the_installers(direct, node):
    node.run("ip address add 192.0.2.1/32 dev lo")
    direct.keep({**NO_POD, "node_runtime_config": {"metrics": {"address": "192.0.2.1:1338"}}})
    node.run("ip address del 192.0.2.1/32 dev lo; rm /usr/bin/python3; ! systemctl restart containerd")
    wait_for("containerd", lambda: node.run("systemctl is-active containerd; true") == "active\n", 90, 0.5)
    assert journal(node).count("with the last settings") == 3
    assert "without the settings" in journal(node)


@pytest.mark.lab(containerd="2.1")
def test_a_containerd_that_is_down_is_reported_and_mended_if_the_fault_is_ours(ansible, direct, lab, node, tmp_path):
    pulls = {**NO_POD, "kubelet_max_parallel_image_pulls": 5, "nfd_worker_state": "absent"}
    node.run("systemctl stop containerd")
    assert "containerd is not running" in direct.fail({}, "check")
    node.run("systemctl start containerd kubelet")
    released = Ansible(install_commit(tmp_path / "released", SECOND_RELEASE), tmp_path, ansible.tools)
    released.run(SITE, inventory([node], pulls)).succeeded()
    node.run(f"{MOVE}systemctl restart containerd || true")
    del pulls["nfd_worker_state"]
    assert "'before': 'down', 'after': 'restarted'" in str(direct.keep(pulls)["changes"])
    lab.assert_serves(node)


@pytest.mark.parametrize("version", on_containerd("1.7", "2.1"))
def test_inline_mirrors_keep_working_beside_ours_and_a_later_edit_of_them_counts(direct, lab, node, version):
    def add_inline(name):
        table = f'[plugins."io.containerd.grpc.v1.cri".registry.mirrors."{name}"]\nendpoint = ["http://{PLAIN}"]\n'
        node.run(f"cat >> {CONFIG}; systemctl restart containerd", table)

    def pull_from(*names):
        registry.create_pods([image for name in names for image in new_images(1, registry=name)])
        registry.wait_until_running()
        registry.delete_pods()

    registry = SlowRegistry(lab.admin, node)
    add_inline("old.invalid")
    wanted = {**NO_POD, "image_pulls_mirrors": {"far.invalid": [f"http://{PLAIN}"]}}
    direct.keep(wanted)
    pull_from("old.invalid", "far.invalid")
    add_inline("later.invalid")
    pull_from("later.invalid")
    direct.keep(wanted)
    pull_from("old.invalid", "far.invalid", "later.invalid")
