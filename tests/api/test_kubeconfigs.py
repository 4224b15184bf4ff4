import base64
import json
import sys

import pytest

from lab.control_plane import ControlPlane
from lab.proxy import ConnectProxy, FaultProxy
from plugins.module_utils.api import proxy as proxies
from plugins.module_utils.api.node import NodeApi
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet.layout import kubeconfig


@pytest.fixture
def reach(machine, node, monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)

    def check(name=None):
        api = NodeApi(kubeconfig(Root(str(machine.path))), name)
        assert api.metadata().version == node.version()
        return api

    return check


@pytest.fixture
def token(node):
    """Give the token of a service account that may read the Node."""
    name, rbac = {"name": node.name}, "rbac.authorization.k8s.io/v1"
    rule = {"apiGroups": [""], "resources": ["nodes"], "resourceNames": [node.name], "verbs": ["get"]}
    node.admin.create(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {**name, "namespace": "default"}},
        {"apiVersion": rbac, "kind": "ClusterRole", "metadata": name, "rules": [rule]},
        {
            "apiVersion": rbac,
            "kind": "ClusterRoleBinding",
            "metadata": name,
            "roleRef": {"kind": "ClusterRole", **name},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", **name}],
        },
    )
    return node.admin.call("POST", f"/api/v1/namespaces/default/serviceaccounts/{node.name}/token", {})["status"][
        "token"
    ]


def plugin(machine, script):
    machine.write("/etc/kubernetes/bin/login", f"#!{sys.executable}\nimport json, os, sys\n{script}").chmod(0o755)
    settings = {"command": "bin/login", "args": ["a b"], "env": [{"name": "SITE", "value": "lab"}]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "provideClusterInfo": True, **settings}}


def test_relative_paths_start_at_the_kubeconfig(control_plane, machine, node, edit_kubeconfig, reach):
    machine.write("/etc/kubernetes/pki/ca", control_plane.authority.certificate.read_text())
    machine.write("/etc/client", node.kubeconfig.with_suffix(".pem").read_text())
    edit_kubeconfig({"client-certificate": "../client", "client-key": "../client"}, certificate_authority="pki/ca")
    assert reach().name == node.name


@pytest.mark.parametrize("form", ["token", "tokenFile", "exec"])
def test_a_token_works_in_each_form(machine, node, edit_kubeconfig, reach, token, form):
    machine.write("/etc/kubernetes/token", f"{token}\n")
    by_plugin = plugin(machine, f"print(json.dumps({{'status': {{'token': {token!r}}}}}))")
    edit_kubeconfig({"token": {"token": token}, "tokenFile": {"tokenFile": "token"}, "exec": by_plugin}[form])
    assert reach(node.name).name == node.name


def test_a_plugin_gets_its_arguments_and_may_give_a_certificate(machine, node, edit_kubeconfig, reach, tmp_path):
    pem = node.kubeconfig.with_suffix(".pem").read_text()
    script = f"""
request = json.loads(os.environ['KUBERNETES_EXEC_INFO'])
json.dump([sys.argv[1:], os.environ['SITE'], request], open('{tmp_path}/got', 'w'))
print(json.dumps({{'status': {{'clientCertificateData': {pem!r}, 'clientKeyData': {pem!r}}}}}))"""
    edit_kubeconfig(plugin(machine, script))
    assert reach().name == node.name
    arguments, site, request = json.loads((tmp_path / "got").read_text())
    assert (arguments, site, request["kind"], request["spec"]["interactive"]) == (
        ["a b"],
        "lab",
        "ExecCredential",
        False,
    )
    assert request["spec"]["cluster"]["server"].startswith("https://127.0.0.1:")


@pytest.mark.parametrize("script", ["print('hunter2')", "sys.exit('hunter2')"])
def test_a_plugin_that_fails_is_named_and_not_quoted(machine, edit_kubeconfig, reach, script):
    edit_kubeconfig(plugin(machine, script))
    with pytest.raises(ProvisionError, match="The credential plugin bin/login") as raised:
        reach()
    assert "hunter2" not in str(raised.value)


def test_an_ipv6_server_is_reached(control_plane, node, edit_kubeconfig, reach):
    with FaultProxy(control_plane, node.kubeconfig.with_suffix(".pem"), "::1") as server:
        edit_kubeconfig(server=server.url)
        reach()
        assert len(server.requests) == 1


def test_the_servers_name_is_verified_whatever_the_kubeconfig_says(control_plane, node, edit_kubeconfig, reach):
    with FaultProxy(control_plane, node.kubeconfig.with_suffix(".pem"), certified="api.invalid") as server:
        edit_kubeconfig(server=server.url, insecure_skip_tls_verify=True)
        with pytest.raises(ProvisionError, match="CERTIFICATE_VERIFY_FAILED"):
            reach()
        edit_kubeconfig(tls_server_name="api.invalid")
        reach()


@pytest.mark.parametrize("source", ["kubeconfig", "kubelet's unit"])
def test_a_proxy_is_used(control_plane, machine, edit_kubeconfig, reach, source):
    with ConnectProxy(control_plane) as tunnel:
        url = f"http://me:p%40ss@127.0.0.1:{tunnel.server_port}"
        # The environment's proxy is never used for loopback by its usual names. This is loopback too.
        edit_kubeconfig(server=f"https://[::ffff:7f00:1]:{control_plane.port}", tls_server_name="127.0.0.1")
        if source == "kubeconfig":
            edit_kubeconfig(proxy_url=url)
        else:
            machine.write("/etc/default/kubelet", f"HTTPS_PROXY={url}")
        reach()
        login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
        assert tunnel.tunnels == [(f"[::ffff:7f00:1]:{control_plane.port}", login)]


@pytest.mark.parametrize(
    ("exceptions", "host", "direct"),
    [
        ("", "127.0.0.1", True),
        ("", "api.corp.invalid", False),
        ("*", "api.corp.invalid", True),
        ("x, corp.invalid", "api.corp.invalid", True),
        (".corp.invalid", "api.corp.invalid", True),
        ("orp.invalid", "api.corp.invalid", False),
        ("api.corp.invalid:6443", "api.corp.invalid", True),
        ("api.corp.invalid:443", "api.corp.invalid", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/30", "192.0.2.7", False),
        ("[2001:db8::1]:6443", "2001:db8::1", True),
    ],
)
def test_no_proxy_reads_as_in_go(exceptions, host, direct):
    assert (proxies.choose(None, {"https_proxy": "proxy:3128", "NO_PROXY": exceptions}, host, 6443) is None) == direct


@pytest.mark.slow
def test_a_ca_that_is_an_intermediate_is_trusted_without_its_root(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBENODE_LAB_INTERMEDIATE_CA", "1")
    plane = ControlPlane(tmp_path)
    try:
        plane.start()
        credentials = plane.write_kubeconfig("n1", "system:node:n1", "system:nodes")
        assert NodeApi(kubeconfig(Root(), str(credentials))).pods() == []
    finally:
        plane.stop()
