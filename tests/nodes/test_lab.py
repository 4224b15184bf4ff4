"""The lab itself. If it were not as a real cluster is, the other tests would pass for the wrong reasons."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lab import background
from lab.admin import PODS
from lab.collection import TOOLS
from lab.container_images import POD_IMAGE
from lab.support import CHECKOUT, LabError, run, wait_for
from lab.systems import Need

READ_CONFIGZ = """
import http.client, ssl
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.load_verify_locations("/etc/kubernetes/pki/ca.crt")
tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
tls.load_cert_chain("/var/lib/kubelet/pki/kubelet-client-current.pem")
connection = http.client.HTTPSConnection("127.0.0.1", 10250, context=tls)
connection.request("GET", "/configz")
print(connection.getresponse().status)
"""


def processes_of(folder):
    """Return the command lines of the processes that name this folder or work in it."""
    lines = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            line = (process / "cmdline").read_text()
            if str(folder) in line + str((process / "cwd").readlink()):
                lines.append(line)
    return lines


@pytest.mark.parametrize(
    "proxy",
    [
        pytest.param("on the gateway", marks=pytest.mark.ci),
        pytest.param("on the node", marks=pytest.mark.lab(needs=[Need.PACKET_FILTER])),
    ],
)
def test_a_node_is_as_strict_as_a_real_one_and_kube_proxy_and_coredns_serve_its_pods(lab, node, proxy):
    assert node.run("python3 -c 'import yaml' 2>/dev/null; echo $?") == "1\n"
    assert node.run("ip route show default") == ""
    assert (
        run(
            "nsenter",
            f"--target={lab.gateway_pid}",
            "--user",
            "--net",
            "--preserve-credentials",
            "ip",
            "route",
            "show",
            "default",
        )
        == ""
    )
    node.wait_for_kubelet()
    assert node.run("python3", READ_CONFIGZ) == "403\n"
    lab.assert_serves(node)
    if proxy == "on the node":
        assert "kube-system/kube-dns" in node.run("nft list table ip kube-proxy")


@pytest.mark.ci
@pytest.mark.lab(nodes=2)
def test_pods_on_two_nodes_reach_each_other_and_a_new_service_by_its_name(lab):
    def start(name, node, script):
        container = {"name": "main", "image": POD_IMAGE, "command": ["/busybox", "sh", "-c", script]}
        lab.admin.start_pod(name, containers=[container], nodeName=node.name)
        lab.admin.call("PATCH", f"{PODS}/{name}", {"metadata": {"labels": {"app": name}}})

    first, second = lab.nodes
    start("server", first, "echo served > /index.html; /busybox httpd -f -p 80 -h /")
    service = {"selector": {"app": "server"}, "ports": [{"port": 80}]}
    lab.admin.call("POST", "/api/v1/namespaces/default/services", {"metadata": {"name": "web"}, "spec": service})
    address = lab.admin.pod("server")["status"]["podIP"]
    fetch = "until /busybox timeout 3 /busybox wget -qO- $host; do /busybox sleep 1; done"
    start("client", second, f"for host in {address} web; do {fetch}; done; /busybox sleep 999")
    wait_for("both answers", lambda: second.log_of("client").count("served") == 2, 120, 1)


@pytest.mark.ci
def test_a_lab_starts_and_ends_as_the_contributing_page_says(tmp_path):
    page = (CHECKOUT / "docs/contributing.md").read_text()
    (block,) = re.findall(r"```sh\n([^`]*-m lab up[^`]*)```", page)
    *start, end = block.replace("/tmp/", f"{tmp_path}/").splitlines()
    try:
        run("sh", "-ec", "\n".join(start), cwd=CHECKOUT)
        answers = run(TOOLS / "ansible", "-i", tmp_path / "hosts.yml", "-m", "ping", "all", input="")
        assert sorted(re.findall(r"(\w+) \| SUCCESS", answers)) == ["node1", "node2"]
        assert processes_of(tmp_path)
        with pytest.raises(LabError, match="has node1 and node2"):
            background.up(tmp_path / "my-lab", ["node1"], [])
    finally:
        run("sh", "-ec", f"{start[0]}\n{end}", cwd=CHECKOUT)
    assert not (tmp_path / "my-lab").exists()
    wait_for("every process of the lab to end", lambda: not processes_of(tmp_path), 10)


@pytest.mark.ci
@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("up ./lab node1,node2", "`node1,node2` cannot name a node"),
        ("up ./lab Node_1", "`Node_1` cannot name a node"),
        ("up ./lab a a", "`a` cannot name a node"),
        ("up node1 node2", "`node1` looks like a node"),
        ("up ./hosts.yml", "hosts.yml is a file"),
        ("down lba", "There is no lab in"),
    ],
)
def test_a_slip_in_a_labs_command_is_named(tmp_path, words, says):
    (tmp_path / "hosts.yml").touch()
    command, environment = [sys.executable, "-m", "lab", *words.split()], {"PYTHONPATH": str(CHECKOUT / "tests")}
    ended = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, check=False)
    assert says in ended.stderr.decode()
    assert os.listdir(tmp_path) == ["hosts.yml"]


def test_no_process_outlives_a_supervisor_that_is_killed(tmp_path):
    background.up(tmp_path, ["node1"], [])
    os.kill(int((tmp_path / background.LOCK).read_text()), signal.SIGKILL)
    wait_for("every process of the lab to end", lambda: not processes_of(tmp_path), 60)
