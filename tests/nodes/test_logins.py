"""A registry with TLS, a private CA, a token login and a project path."""

import base64
import json

import pytest

from lab.admin import PODS
from lab.main_job import NO_POD
from lab.private_registry import HOST, PROJECT, PrivateRegistry
from lab.registry import COLLECTOR, PLAIN, SlowRegistry, new_images
from lab.selection import on_containerd
from lab.support import wait_for

PASSWORD = 'marked "$1" \\ é'
IMAGE = f"{HOST}/{PROJECT}/app:1"


def login(password):
    return {"image_pulls_logins": {HOST: {"username": "robot", "password": password}}}


def pull_secret(lab, host, text):
    content = json.dumps({"auths": {host: {"auth": base64.b64encode(text.encode()).decode()}}})
    secret = {"metadata": {"name": "own"}, "type": "kubernetes.io/dockerconfigjson"}
    lab.admin.call(
        "POST", "/api/v1/namespaces/default/secrets", {**secret, "stringData": {".dockerconfigjson": content}}
    )
    return {"imagePullSecrets": [{"name": "own"}]}


@pytest.mark.ci_sample(1)
@pytest.mark.parametrize("version", on_containerd("1.6", "1.7", "2.1", "2.3", "2.4"))
def test_a_login_serves_preloads_and_pods_and_reaches_no_one_else(direct, lab, node, version):
    slow, private = SlowRegistry(lab.admin, node), PrivateRegistry(node, "app", "preloaded", "pause")
    private.accept(f"robot:{PASSWORD}")
    own = {"url": f"https://{HOST}", "ca": private.ca}
    mirrors = {HOST: [COLLECTOR, own], "far.invalid": [{**own, "url": f"https://{HOST}/v2/{PROJECT}"}]}
    pause = {"plugins": {"io.containerd.grpc.v1.cri": {"sandbox_image": f"{HOST}/{PROJECT}/pause:1"}}}
    wanted = {**NO_POD, "image_pulls_mirrors": mirrors, "image_pulls_preload": ["far.invalid/preloaded:1"]}
    wanted["node_runtime_config"] = pause

    answer = direct.keep({**wanted, **login(PASSWORD)})
    assert f"the mirror https://{HOST}/v2/{PROJECT}" in answer["proven"][0]
    assert "far.invalid/preloaded:1" in node.images(only_pinned=True)
    slow.run_pods(IMAGE, "far.invalid/app:1")
    assert slow.call("seen") == {}
    assert not direct.keep({**wanted, **login(PASSWORD)})["changed"]

    before = node.run_of("containerd")
    assert f"{HOST} does not take the login" in direct.fail({**wanted, **login("marked wrong")})
    assert node.run_of("containerd") == before

    private.accept("robot:marked anew", "pod:own")
    answer = direct.keep({**wanted, **login("marked anew")})
    slow.run_pods(IMAGE)
    assert "marked" not in str(answer) + node.run("journalctl --output=verbose") + str(node.history())
    places = "/etc/containerd /etc/systemd /var/lib/kubenode /run/kubenode*"
    assert set(node.run(f"grep -rl 'marked anew' {places} | xargs stat -c %a").split()) == {"600"}

    # A pod's own secret still works, and containerd offers it to any mirror. That is why some mirrors need `trusted`.
    private.accept("pod:own")
    slow.run_pods(IMAGE, **pull_secret(lab, HOST, "pod:own"))
    assert slow.call("seen") == {"pod:own": 1}


def test_a_mirror_that_would_harm_pulls_is_refused_or_undone(direct, lab, node):
    slow = SlowRegistry(lab.admin, node)
    node.run(
        "systemd-run python3 -c \"import socket, time; s = socket.create_server(('127.0.0.1', 5009)); time.sleep(999)\""
    )
    wait_for("the silent mirror", lambda: node.run("ss -Hltn sport = 5009"))
    before = node.files()
    for mirror, says in [
        ({"url": "https://127.0.0.1:5443", "ca": "/etc/ssl"}, "no file of certificates in PEM"),
        ({"url": "https://127.0.0.1:5443"}, "fails the TLS handshake"),
        ({"url": "http://127.0.0.1:5009"}, "does not answer this node"),
    ]:
        assert says in direct.fail({**NO_POD, "image_pulls_mirrors": {"far.invalid": [mirror]}})

    # Only containerd is kept from this mirror.
    node.write("/run/systemd/system/containerd.service.d/deny.conf", "[Service]\nIPAddressDeny=localhost\n")
    node.run("systemctl daemon-reload; systemctl restart containerd")
    error = direct.fail({**NO_POD, "image_pulls_mirrors": {"far.invalid": ["http://127.0.0.1:5000"]}})
    assert "containerd does not get through with the mirror" in error
    assert error.endswith("The change was undone.")
    assert node.files() == before
    node.run("rm -r /run/systemd/system/containerd.service.d; systemctl daemon-reload; systemctl restart containerd")
    slow.run_pods(*new_images(1))


@pytest.mark.parametrize("version", on_containerd("1.6", "2.3"))
def test_with_no_fallback_the_registry_itself_is_never_asked(direct, lab, node, version):
    slow = SlowRegistry(lab.admin, node)
    # This mirror turns everyone away.
    wanted = {**NO_POD, "image_pulls_mirrors": {PLAIN: [COLLECTOR]}}
    assert "a pull" in direct.keep({**wanted, "image_pulls_fallback": False})["proven"][0].partition("Not checked")[0]
    slow.create_pods(new_images(1))
    wait_for("the pull to fail", lambda: "ImagePull" in str(lab.admin.call("GET", PODS)["items"][0]["status"]), 60, 0.5)
    assert slow.call("count")["layers"] == 0
