"""What the real containerd programs make of `node_runtime_config`. Lab nodes start them."""

import stat
import tomllib

import pytest

from lab import planning
from lab.containerd_folder import INSTALLERS, ContainerdFolder, default_config, releases
from plugins.module_utils.engine import history
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.kubelet.config import leaves
from plugins.module_utils.runtime import dumped
from plugins.module_utils.runtime.settings import DEFAULT_CONFIG

RUNC = "io.containerd.runc.v2"
TEXT = 'a "b" \\ é\n[x]\x7f'
each_version = pytest.mark.parametrize("version", releases("1.6", "1.7", "2.1", "2.3", "2.4"))

SERVER = "io.containerd.server.v1"
SIZES = {"max_recv_message_size": 33554432, "max_send_message_size": 33554433}
TLS = {"tls_ca": "/ca.pem", "tls_cert": "/cert.pem", "tls_key": "/key.pem"}
OLD_FORM = {
    "grpc": {"uid": 1, "gid": 2, "tcp_address": "127.0.0.1:1", **SIZES, **{f"tcp_{key}": TLS[key] for key in TLS}},
    "debug": {"address": "/run/debug.sock", "uid": 3, "gid": 4, "level": "warn"},
    "ttrpc": {"uid": 5, "gid": 6},
    "metrics": {"address": "127.0.0.1:1338", "grpc_histogram": True},
}
NEW_FORM = {
    "debug": {"level": "warn"},
    "plugins": {
        f"{SERVER}.grpc": {"uid": 1, "gid": 2, **SIZES},
        f"{SERVER}.grpc-tcp": {"address": "127.0.0.1:1", **SIZES, **TLS},
        f"{SERVER}.debug": {"address": "/run/debug.sock", "uid": 3, "gid": 4},
        f"{SERVER}.ttrpc": {"uid": 5, "gid": 6},
        f"{SERVER}.metrics": {"address": "127.0.0.1:1338"},
        "io.containerd.metrics.v1.grpc-prometheus": {"grpc_histogram": True},
    },
}
each_form = pytest.mark.parametrize("form", [OLD_FORM, NEW_FORM], ids=["old form", "new form"])


def lacking(containerd, config):
    """Return the settings of a config that the running containerd's dump does not show."""
    shown = dict(leaves(tomllib.loads(dumped.as_text(containerd.running.values))))
    return {key: value for key, value in leaves(config) if shown.get(key) != value}


def cri(table="grpc.v1.cri", **settings):
    return {"node_runtime_config": {"plugins": {f"io.containerd.{table}": settings}}}


def handler(table="grpc.v1.cri", **settings):
    return cri(table, containerd={"runtimes": {"other": settings}})


@each_version
@pytest.mark.parametrize("table", ["grpc.v1.cri", "cri.v1.runtime"])
def test_a_handler_in_any_releases_table_outlasts_the_installers_next_config(machine, version, table):
    containerd = ContainerdFolder(machine, version)
    given = handler(table, runtime_type=RUNC, options={"Root": TEXT})
    containerd.converge(given)
    assert not containerd.converge(given).actions
    machine.write(DEFAULT_CONFIG, "version = 2\noom_score = -7\n")
    containerd.restart()
    assert [containerd.setting("other", "options", "Root"), containerd.setting("oom_score")] == [[TEXT], ["-7"]]
    containerd.converge({"node_runtime_state": "absent"})
    assert (containerd.setting("other", "runtime_type"), list(machine.path.rglob("*containerd.[jp]*"))) == ([], [])


@each_version
@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"node_runtime_config": {"oom_scor": 1}}, "Did you mean oom_score?"),
        ({"node_runtime_config": {"metrics": {"adress": "a:1"}}}, "Did you mean address?"),
        ({"node_runtime_config": {"grpc": {"tcp_adress": "a:1"}}}, "Did you mean tcp_address?"),
        (cri("server.v1.metrics", adress="a:1"), "Did you mean address?"),
        (cri(containerd={"default_runtime_nam": "runc"}), "Did you mean default_runtime_name?"),
        (cri("grpc.v1.cry", a=1), "Did you mean io.containerd.grpc.v1.cri?"),
        (cri(max_container_log_line_size="long"), "containerd would not start with these settings"),
        (handler(options={"SystemdCgroup": True}), "gives the handler other no runtime_type"),
        (handler(runtime_type=RUNC, options={"SystemdCgroups": True}), "Did you mean SystemdCgroup?"),
        (handler(runtime_type="io.containerd.runsc.v1"), "needs containerd-shim-runsc-v1, which is not on the node"),
    ],
)
def test_containerds_own_dump_vets_a_setting(machine, version, given, says):
    containerd = ContainerdFolder(machine, version)
    with pytest.raises(ProvisionError) as refusal:
        containerd.converge(given)
    assert (says in str(refusal.value), containerd.starts) == (True, 1), refusal.value


@pytest.mark.parametrize("version", releases("2.3", "2.4"))
@pytest.mark.parametrize("root_version", [2, 3, 4])
@each_form
def test_what_version_4_has_moved_reaches_its_plugins(machine, version, root_version, form):
    config = {2: INSTALLERS, 3: default_config("2.1"), 4: default_config(version)}[root_version]
    containerd = ContainerdFolder(machine, version, config)
    made = containerd.converge({"node_runtime_config": form})
    assert not lacking(containerd, NEW_FORM)
    assert "containerd metrics.address: unset → 127.0.0.1:1338" in planning.lines(made)
    assert not containerd.converge({"node_runtime_config": form}).actions
    containerd.converge({"node_runtime_state": "absent"})
    assert containerd.setting(f"{SERVER}.metrics", "address") == [""]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["2.3", "2.4"])
def test_containerds_own_migration_agrees_on_the_two_forms(machine, version):
    old = dumped.as_text({key: dumped.toml(value) for key, value in leaves(OLD_FORM)})
    assert not lacking(ContainerdFolder(machine, version, f"version = 3\n{old}"), NEW_FORM)


@pytest.mark.parametrize("version", ["1.6", "1.7", "2.1"])
@each_form
def test_either_form_works_before_version_4(machine, version, form):
    containerd = ContainerdFolder(machine, version)
    containerd.converge({"node_runtime_config": form})
    assert not lacking(containerd, OLD_FORM)
    assert not containerd.converge({"node_runtime_config": form}).actions


def test_the_new_form_gives_an_older_ttrpc_socket_the_address_without_which_its_owner_is_ignored(machine):
    containerd = ContainerdFolder(machine, config=f"{INSTALLERS}[grpc]\nuid = 7\n")
    containerd.converge(cri("server.v1.ttrpc", gid=6))
    assert not lacking(containerd, {"ttrpc": {"address": "/run/containerd/containerd.sock.ttrpc", "uid": 7, "gid": 6}})


def test_the_sockets_message_size_wins_where_tcp_shares_it(machine):
    containerd = ContainerdFolder(machine)
    sizes = {f"{SERVER}.grpc": {"max_recv_message_size": 9000}, f"{SERVER}.grpc-tcp": {"max_recv_message_size": 10}}
    containerd.converge({"node_runtime_config": {"plugins": sizes}})
    assert containerd.setting("max_recv_message_size") == ["9000"]


@pytest.mark.parametrize("version", releases("2.3", "2.4"))
@each_form
def test_stored_settings_follow_an_upgrade_with_no_run(machine, version, form):
    containerd = ContainerdFolder(machine, "1.7")
    containerd.converge({"node_runtime_config": form})
    containerd.install(version)
    assert not lacking(containerd, NEW_FORM)
    containerd.converge({"node_runtime_config": form})
    assert containerd.starts == 3


@pytest.mark.parametrize("version", ["1.7", "2.1"])
@pytest.mark.parametrize(
    ("restart", "cgroups"),
    [("internal.v1.restart", "monitor.v1.cgroups"), ("monitor.container.v1.restart", "monitor.task.v1.cgroups")],
)
def test_the_monitors_that_version_3_has_renamed_take_either_name(machine, version, restart, cgroups):
    containerd = ContainerdFolder(machine, version)
    plugins = {f"io.containerd.{restart}": {"interval": "7s"}, f"io.containerd.{cgroups}": {"no_prometheus": True}}
    containerd.converge({"node_runtime_config": {"plugins": plugins}})
    assert containerd.setting("interval") == ["7s"]
    assert containerd.setting("no_prometheus") == ["true"]


@pytest.mark.parametrize("version", releases("2.3", "2.4"))
def test_the_socket_is_not_taken_from_a_table_that_version_4_ignores(machine, version):
    containerd = ContainerdFolder(machine, version, 'version = 4\n[grpc]\naddress = "/run/ignored.sock"\n')
    assert containerd.running.socket == "/run/containerd/containerd.sock"


@pytest.mark.parametrize("server", ["grpc", "ttrpc"])
def test_a_sockets_address_is_the_installers_in_either_form(server):
    for given in ({"node_runtime_config": {server: {"address": "/a"}}}, cri(f"server.v1.{server}", address="/a")):
        with pytest.raises(ProvisionError, match="the installer's to choose"):
            planning.request(given)


def test_a_restart_that_would_apply_someone_elses_edit_is_refused(machine):
    containerd = ContainerdFolder(machine)
    containerd.shown["ExecMainStartTimestampMonotonic"] = "1"
    machine.write(DEFAULT_CONFIG, f"oom_score = 1\n{INSTALLERS}")
    with pytest.raises(ProvisionError, match=r"config\.toml changed after it started"):
        containerd.converge(cri(enable_cdi=False))


@each_version
def test_a_password_is_in_no_plan_and_in_no_file_or_backup_that_others_may_read(machine, version):
    def login(password):
        return {"image_pulls_logins": {"127.0.0.1:9": {"username": "me", "password": password}}}

    def note_readable_files(*words):
        files = [path for path in machine.path.rglob("*") if path.is_file() and not path.is_symlink()]
        holders = [path for path in files if b"hunter2" in path.read_bytes()]
        modes.update({str(path.relative_to(machine.path)): stat.S_IMODE(path.stat().st_mode) for path in holders})
        return containerd.run(*words)

    containerd, modes = ContainerdFolder(machine, version), {}
    containerd.converge(login("hunter2 first"))
    made = planning.converge(machine, login(f"hunter2 {TEXT}"), note_readable_files)
    assert containerd.setting("auth", "password") == [f"hunter2 {TEXT}"]
    assert "auth.password: (hidden) → (hidden)" in str(planning.lines(made))
    assert (set(modes.values()), any("/undo/" in path for path in modes)) == ({0o600}, True)
    assert "hunter2" not in machine.at(history.FILE).read_text() + str([action.text_diff for action in made.actions])
