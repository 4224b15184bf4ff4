"""The check of etcd, against real members."""

import socket
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from lab import etcd as real
from lab.support import wait_for
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet.layout import Layout
from plugins.module_utils.proof import etcd


@pytest.mark.slow
@pytest.mark.parametrize("is_only_grpc", [False, True], ids=["etcd 3.4 as a unit", "only gRPC, as on k3s and RKE2"])
def test_each_member_that_is_down_or_has_no_leader_is_named(machine, tmp_path, is_only_grpc):
    def fault():
        return etcd.fault(Root(str(machine.path)), None)

    with real.running(tmp_path / "etcd", "abc", is_only_grpc) as members:
        (members.serve if is_only_grpc else members.serve_as_unit)(machine, "a")
        wait_for("the members to be healthy", lambda: not fault(), 60, 0.5)
        members.members["c"].kill()
        wait_for("a leader", lambda: "etcd-a" not in fault() and "etcd-b" not in fault(), 60, 0.5)
        assert "These members of etcd are not healthy: etcd-c (" in fault()
        members.members["b"].kill()
        wait_for("the loss of the quorum", lambda: "etcd-a (etcdserver: no leader)" in fault(), 60, 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("program", real.SERVER_UNITS)
def test_a_server_of_k3s_or_rke2_asks_its_own_member_about_the_others(machine, tmp_path, monkeypatch, program):
    def fault():
        return etcd.fault(Root(str(machine.path)), Layout(program, real.SERVER_UNITS[program], None))

    def connect(address, seconds):
        own = urlsplit(members.urls["a"])
        return socket.create_connection(
            (own.hostname, own.port) if address == ("127.0.0.1", 2379) else address, seconds
        )

    monkeypatch.setattr(etcd, "socket", SimpleNamespace(create_connection=connect))
    with real.running(tmp_path / "etcd", "abc", is_only_grpc=True) as members:
        members.serve_as_rancher(machine, program)
        wait_for("the members to be healthy", lambda: not fault(), 60, 0.5)
        members.members["c"].kill()
        wait_for("the dead member alone", lambda: "are not healthy: etcd-c (" in fault(), 60, 0.5)
