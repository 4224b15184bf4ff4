"""What the real containerd programs make of `node_runtime_config`. Lab nodes start them."""

import stat

import pytest

from lab import planning
from lab.containerd_folder import INSTALLERS, UNIT, ContainerdFolder
from plugins.module_utils.engine import history
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.runtime import start
from plugins.module_utils.runtime.settings import DEFAULT_CONFIG

RUNC = "io.containerd.runc.v2"
TEXT = 'a "b" \\ é\n[x]\x7f'
each_version = pytest.mark.parametrize("version", ["1.6", "1.7", "2.1"])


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


def test_a_restart_that_would_apply_someone_elses_edit_is_refused(machine):
    containerd = ContainerdFolder(machine)
    containerd.shown["ExecMainStartTimestampMonotonic"] = "1"
    machine.write(DEFAULT_CONFIG, f"oom_score = 1\n{INSTALLERS}")
    with pytest.raises(ProvisionError, match=r"config\.toml changed after it started"):
        containerd.converge(cri(enable_cdi=False))


def test_after_a_start_that_failed_the_next_has_only_the_installers_config(machine):
    containerd = ContainerdFolder(machine)
    containerd.converge(cri(enable_cdi=False))
    start.prepare(containerd.root, containerd.run, UNIT)
    with pytest.raises(ProvisionError, match="did not come up with them"):
        start.prepare(containerd.root, containerd.run, UNIT)
    assert machine.at(start.SCRIPT).read_text() == f"exec {containerd.program}\n"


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
