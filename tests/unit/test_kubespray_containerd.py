"""Kubespray's variables for containerd and for versions, which a plan compares with a real containerd's dump."""

import base64
import json

import pytest

from lab import planning
from lab.containerd_folder import INSTALLERS, UNIT, ContainerdFolder, releases
from plugins.module_utils.host.errors import CommandError, ProvisionError
from plugins.module_utils.kubespray import table, versions
from plugins.module_utils.kubespray.containerd_table import COMPARED
from plugins.module_utils.runtime.settings import DEFAULT_CONFIG
from plugins.plugin_utils.inputs.request import Request
from plugins.plugin_utils.inputs.variables import Variables

CRI = "io.containerd.grpc.v1.cri"
PASSWORD = "hunter2-of-the-registry"
LOGIN = {"username": "puller", "password": PASSWORD}
AUTH = {"containerd_registry_auth": [{"registry": "registry.invalid:5000", **LOGIN}]}
BASE_SPEC = "/etc/containerd/cri-base.json"
CONFIG = f"""\
version = 2
root = "/data/containerd"
state = "/run/elsewhere"
oom_score = -5
grpc = {{ max_recv_message_size = 1000000, max_send_message_size = 2000000 }}
debug = {{ address = "/run/debug.sock", level = "warn", format = "json", uid = 3, gid = 4 }}
metrics = {{ address = "127.0.0.1:1338", grpc_histogram = true }}

[plugins."io.containerd.nri.v1.nri"]
disable = false

[plugins."{CRI}"]
sandbox_image = "lab.invalid:5000/pause:3.10"
max_container_log_line_size = 99
enable_unprivileged_ports = false
enable_unprivileged_icmp = true
enable_selinux = true
enable_cdi = true
disable_apparmor = true
tolerate_missing_hugetlb_controller = false
disable_hugetlb_controller = false
device_ownership_from_security_context = true
image_pull_progress_timeout = "7m0s"

[plugins."{CRI}".registry.configs."registry.invalid:5000".auth]
auth = "YTpi"

[plugins."{CRI}".containerd]
snapshotter = "native"
default_runtime_name = "kata"

[plugins."{CRI}".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "{BASE_SPEC}"
options = {{ SystemdCgroup = true, BinaryName = "/usr/local/bin/runc" }}

[plugins."{CRI}".containerd.runtimes.kata]
runtime_type = "io.containerd.kata.v2"
options = {{ Debug = "True" }}
"""
RUNC = {"name": "runc", "type": "io.containerd.runc.v2"}
# Each variable has the value that the node has, and then another.
VALUES = {
    "kube_version": ("v1.34.3", "1.34.30"),
    "runc_version": ("1.3.4", "v1.2.0"),
    "containerd_registry_auth": (AUTH["containerd_registry_auth"], [{"registry": "other.invalid", "auth": "YTpi"}]),
    "containerd_storage_dir": ("/data/containerd", "/var/lib/containerd"),
    "containerd_state_dir": ("/run/elsewhere", "/run/containerd"),
    "containerd_use_systemd_cgroup": ("yes", False),
    "containerd_limit_proc_num": ("infinity", 9),
    "containerd_limit_core": (0, "infinity"),
    "containerd_limit_open_file_num": (4096, 1024),
    "containerd_limit_mem_lock": ("8M", "infinity"),
    "containerd_base_runtime_spec_rlimit_nofile": (65535, 1024),
    "containerd_oom_score": (-5, 0),
    "containerd_grpc_max_recv_message_size": ("1000000", 2000000),
    "containerd_grpc_max_send_message_size": (2000000, 1000000),
    "containerd_debug_address": ("/run/debug.sock", ""),
    "containerd_debug_level": ("warn", "info"),
    "containerd_debug_format": ("json", "text"),
    "containerd_debug_uid": (3, 0),
    "containerd_debug_gid": (4, 0),
    "containerd_metrics_address": ("127.0.0.1:1338", ""),
    "containerd_metrics_grpc_histogram": (True, False),
    "containerd_max_container_log_line_size": (99, -1),
    "containerd_enable_unprivileged_ports": ("false", True),
    "containerd_enable_unprivileged_icmp": (True, False),
    "containerd_enable_selinux": (True, False),
    "containerd_disable_apparmor": (True, False),
    "containerd_tolerate_missing_hugetlb_controller": (False, True),
    "containerd_disable_hugetlb_controller": (False, True),
    "containerd_image_pull_progress_timeout": ("7m", "5m"),
    "containerd_snapshotter": ("native", "overlayfs"),
    "containerd_default_runtime": ("kata", "runc"),
    "containerd_additional_runtimes": (
        [{"name": "kata", "type": "io.containerd.kata.v2", "options": {"Root": "", "Debug": True}}],
        [{"name": "runsc", "type": "io.containerd.runsc.v1"}],
    ),
    "containerd_extra_runtime_args": (
        {"device_ownership_from_security_context": True},
        {"device_ownership_from_security_context": False},
    ),
    "nri_enabled": (True, False),
    "pod_infra_image_repo": ("lab.invalid:5000/pause", "registry.k8s.io/pause"),
    "pod_infra_image_tag": ("3.10", "3.1"),
}
OTHERS = {"containerd_version": "v1.0.0", "containerd_debug_level": "debug", **AUTH}


def installed_by_kubespray(machine, version="2.1", config=INSTALLERS, **fields):
    machine.lay_out_as_kubespray(**fields)
    return ContainerdFolder(machine, version, config)


def said(containerd, given, run=None):
    return list(
        planning.plan(containerd.folder, planning.node_spec(given, ["kubelet"]), run or containerd.run).warnings
    )


def named(containerd, given, run=None):
    return [warning.split("the value of ")[1].partition(",")[0] for warning in said(containerd, given, run)]


@pytest.mark.parametrize("version", releases("1.7", "2.1", "2.3"))
def test_each_variable_is_named_only_if_the_node_lacks_its_value(machine, version):
    containerd = installed_by_kubespray(machine, version, CONFIG)
    limits = "LimitNPROC=infinity\nLimitCORE=0\nLimitNOFILE=1024\nLimitNOFILE=4096\nLimitMEMLOCK=8M\n"
    machine.write(f"/etc/systemd/system/{UNIT}.d/limits.conf", f"[Service]\n{limits}")
    machine.write(BASE_SPEC, json.dumps({"process": {"rlimits": [{"type": "RLIMIT_NOFILE", "hard": 65535}]}}))

    def run(*words):
        return "runc version 1.3.4\nspec: 1.2.1" if words[0].endswith("/runc") else containerd.run(*words)

    assert said(containerd, {name: same for name, (same, other) in VALUES.items()}, run) == []
    assert named(containerd, {name: other for name, (same, other) in VALUES.items()}, run) == list(VALUES)


@pytest.mark.parametrize(
    ("version", "given", "is_named"),
    [
        pytest.param("1.7", {"containerd_discard_unpacked_layers": True}, True, id="layers before 2.1"),
        pytest.param("2.1", {"containerd_discard_unpacked_layers": True}, False, id="layers from 2.1 on"),
        pytest.param("1.7", {"enable_cdi": True}, True, id="CDI is off"),
        pytest.param("2.1", {"enable_cdi": False}, False, id="Kubespray never turns CDI off"),
        pytest.param("1.6", {"nri_enabled": True}, False, id="a setting that the release lacks"),
        pytest.param("2.1", {"pod_infra_version": "3.10"}, True, id="the pause image's version"),
        pytest.param("2.1", {"pod_infra_version": "3.10", "pod_infra_image_tag": 1}, False, id="its tag wins"),
        pytest.param("2.1", {"containerd_runc_runtime": {**RUNC, "options": {"Root": "/a"}}}, True, id="an option"),
        pytest.param(
            "2.1",
            {"containerd_runc_runtime": RUNC, "containerd_use_systemd_cgroup": False},
            False,
            id="a whole handler wins over the driver",
        ),
        pytest.param("2.1", {"containerd_base_runtime_spec_rlimit_nofile": 9}, False, id="no base spec"),
        pytest.param("2.1", {"containerd_registry_auth": [{"registry": "a.invalid"}]}, False, id="half a login"),
        pytest.param("2.1", {"containerd_version": "latest"}, False, id="no version"),
        pytest.param("2.1", {**OTHERS, table.SWITCH: False}, False, id="turned off"),
    ],
)
def test_a_variable_counts_where_it_does_in_kubespray(machine, version, given, is_named):
    assert named(installed_by_kubespray(machine, version), given) == list(given)[:is_named]


def test_containerds_version_is_that_of_its_program(machine):
    containerd = installed_by_kubespray(machine)
    release = ".".join(map(str, containerd.overlay().release()))
    assert said(containerd, {"containerd_version": f"v{release}"}) == []
    (warning,) = said(containerd, {"containerd_version": "1.7.0"})
    assert warning.endswith(f"It has {release}. Run Kubespray's upgrade-cluster.yml, or correct the inventory.")


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        pytest.param(AUTH, "no login for registry.invalid:5000. Put the login in image_pulls_logins", id="a login"),
        pytest.param(
            {"containerd_snapshotter": "native"},
            'Set plugins."io.containerd.cri.v1.images".snapshotter in node_runtime_config.',
            id="a setting has the key of the node's release",
        ),
        pytest.param({"containerd_storage_dir": "/data"}, "run Kubespray's cluster.yml", id="a folder"),
    ],
)
def test_the_warning_says_what_to_do(machine, given, advice):
    (warning,) = said(installed_by_kubespray(machine), given)
    assert advice in warning


LINES = {"containerd_max_container_log_line_size": "99"}


def lines_in(plugin, size=99):
    return {"node_runtime_config": {"plugins": {plugin: {"max_container_log_line_size": size}}}}


@pytest.mark.parametrize(
    ("theirs", "ours", "is_named"),
    [
        pytest.param(LINES, lines_in(CRI), False, id="the old table"),
        pytest.param(LINES, lines_in("io.containerd.cri.v1.runtime"), False, id="the new table"),
        pytest.param(LINES, lines_in(CRI, 98), True, id="another value"),
        pytest.param(LINES, {**lines_in(CRI), "node_runtime_state": "absent"}, True, id="absent settings"),
        pytest.param(AUTH, {"image_pulls_logins": {"registry.invalid:5000": LOGIN}}, False, id="a login"),
        pytest.param(AUTH, {"image_pulls_logins": {"registry.invalid": LOGIN}}, True, id="another port"),
        pytest.param(
            {"containerd_registry_auth": [{"registry": "docker.io", **LOGIN}]},
            {"image_pulls_logins": {"https://index.docker.io/v1/": LOGIN}},
            False,
            id="Docker Hub by another name",
        ),
        pytest.param(
            AUTH,
            {"image_pulls_logins": {"registry.invalid:5000": LOGIN}, "image_pulls_state": "absent"},
            True,
            id="absent logins",
        ),
    ],
)
def test_a_variable_of_ours_that_gives_the_value_ends_the_warning_at_once(machine, theirs, ours, is_named):
    assert named(installed_by_kubespray(machine), {**theirs, **ours}) == list(theirs)[:is_named]


def test_nothing_is_named_on_a_node_that_kubespray_did_not_install(machine):
    assert said(ContainerdFolder(machine), {"kube_version": "1.30.0", **OTHERS}) == []


def test_only_the_kubelets_version_is_named_with_another_runtime(machine):
    containerd = installed_by_kubespray(machine, containerRuntimeEndpoint="unix:///var/run/cri-dockerd.sock")
    assert named(containerd, {"kube_version": "1.30.0", **OTHERS}) == ["kube_version"]


def test_nothing_is_named_if_containerd_cannot_read_its_config(machine):
    containerd = installed_by_kubespray(machine)
    machine.write(DEFAULT_CONFIG, "[")
    assert said(containerd, OTHERS) == []


def test_a_program_that_does_not_tell_its_version_is_passed_over(machine):
    containerd = installed_by_kubespray(machine)

    def run(*words):
        if words == (containerd.program, "--version"):
            raise CommandError("It failed.", "")
        return containerd.run(*words)

    assert said(containerd, {"containerd_version": "1.0.0"}, run) == []


@pytest.mark.parametrize("value", ["junk", 5, ["junk", {"name": 1, "options": 2, "registry": 3}], {1: [2]}, None])
def test_a_bad_or_unreadable_variable_is_left_for_kubespray_to_refuse(value):
    names = {*versions.NAMES, *(row.name for row in COMPARED)}

    def lookup(name):
        if name in names and value is None:
            raise ProvisionError(f"{name} cannot be read.")
        return value if name in names else None

    assert Request(Variables(lookup), ["kubelet"]).module_options()


def test_nothing_of_a_login_but_its_registry_leaves_the_controller(machine):
    encoded = base64.b64encode(f"puller:{PASSWORD}".encode()).decode()
    logins = [{"registry": f"https://puller:{PASSWORD}@a.invalid", **LOGIN}, {"registry": "b.invalid", "auth": encoded}]
    given = {"containerd_registry_auth": logins, "kubelet_max_pods": 90}
    request = Request(Variables(given.get, vaulted=[PASSWORD, encoded]), ["kubelet"]).module_options()["spec"]
    made = installed_by_kubespray(machine).converge(given, "kubelet")
    files = [path.read_text(errors="replace") for path in machine.at("/var").rglob("*") if path.is_file()]
    assert "no login for a.invalid, b.invalid" in " ".join(made.warnings)
    assert any("b.invalid" in text for text in files)
    for secret in (PASSWORD, encoded, "puller"):
        assert secret not in "".join([request, *made.warnings, *files])


def test_no_program_is_run_for_a_variable_that_is_not_set(machine):
    containerd = installed_by_kubespray(machine)
    commands = []

    def run(*words):
        commands.append(words)
        return containerd.run(*words)

    said(containerd, {"kube_log_level": 2}, run)
    assert [words for words in commands if words[0] != "systemctl"] == []
