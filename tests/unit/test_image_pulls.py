"""The variables of image_pulls, and the limit that the real containerd programs get. Lab nodes do the pulling."""

import pytest

from lab import planning
from lab.containerd_folder import INSTALLERS, UNIT, ContainerdFolder, default_config, releases
from lab.pki import Authority
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.units import HEADER
from plugins.module_utils.kubelet import config, pull_limits
from plugins.module_utils.resources import containerd as owner
from plugins.module_utils.runtime import downloads, overlay, start

DIGEST = f"sha256:{'a' * 64}"
VERSION_3 = "version = 3\n[plugins.'io.containerd.cri.v1.images']\n"
EIGHT = {"kubelet_max_parallel_image_pulls": 8}
LOGIN = {"image_pulls_logins": {"127.0.0.1:9": {"username": "me", "password": "mine"}}}


def limit(containerd):
    return downloads.limit_of(containerd.running.values).maximum


@pytest.mark.parametrize(
    ("text", "more", "table"),
    [
        pytest.param(INSTALLERS, {}, "transfer.v1.local", id="version 2"),
        pytest.param(VERSION_3, {}, "transfer.v1.local", id="version 3"),
        pytest.param(f"{VERSION_3}discard_unpacked_layers = true\n", {}, "cri.v1.images", id="the CRI pulls by itself"),
        pytest.param(VERSION_3, LOGIN, "cri.v1.images", id="as it does with a login"),
    ],
)
def test_containerd_2_gets_the_limit_in_the_table_that_it_heeds(machine, text, more, table):
    containerd = ContainerdFolder(machine, config=text)
    containerd.converge({**EIGHT, **more})
    assert containerd.setting(f"io.containerd.{table}", downloads.KEY) == ["24"]
    assert not containerd.converge({**EIGHT, **more}).actions


@pytest.mark.parametrize("version", releases("2.3", "2.4"))
@pytest.mark.parametrize(("more", "table"), [({}, "transfer.v1.local"), (LOGIN, "cri.v1.images")])
def test_so_does_the_default_config_of_version_4(machine, version, more, table):
    containerd = ContainerdFolder(machine, version, default_config(version))
    containerd.converge({**EIGHT, **more})
    assert containerd.setting(f"io.containerd.{table}", downloads.KEY) == ["24"]
    assert downloads.limit_of(containerd.running.values).is_shared
    assert not containerd.converge({**EIGHT, **more}).actions


@pytest.mark.parametrize("version", releases("1.6", "1.7", "2.1", "2.3", "2.4"))
def test_a_number_wins_over_an_imported_file_and_changes_nothing_else(machine, version):
    table = '[plugins."io.containerd.grpc.v1.cri"]\n'
    machine.write("/etc/containerd/more/a.toml", INSTALLERS.replace(table, f"{table}{downloads.KEY} = 5\n"))
    containerd = ContainerdFolder(machine, version, f'imports = ["more/a.toml"]\n{INSTALLERS}')
    before = containerd.running.values
    assert limit(containerd) == 5
    containerd.converge({"image_pulls_max_downloads": 6})
    changed = {key[-1] for key, value in containerd.running.values.items() if before.get(key) != value}
    assert (limit(containerd), changed - {"imports"}) == (6, {downloads.KEY, "required_plugins"})


def test_containerd_1_has_no_limit_for_the_node_and_is_left_alone(machine):
    containerd = ContainerdFolder(machine, "1.7")
    containerd.converge(EIGHT)
    assert (containerd.starts, owner.is_in_use(containerd.root)) == (1, False)


@pytest.mark.parametrize(
    ("shown", "says"),
    [({"KillMode": "mixed"}, "would kill containers"), ({"RequiredBy": "docker.service"}, "also restart docker")],
)
def test_a_limit_that_cannot_take_effect_fails_the_run_and_names_the_way_round(machine, shown, says):
    containerd = ContainerdFolder(machine)
    containerd.shown.update(shown)
    with pytest.raises(ProvisionError, match=f"{says}.*image_pulls_max_downloads: unmanaged"):
        containerd.converge(EIGHT)
    containerd.converge({**EIGHT, "image_pulls_max_downloads": "unmanaged"})
    assert containerd.starts == 1


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([("kubelet", 8, 24), ("image_pulls", "auto", 24), ("kubelet", 1, 3)], id="auto"),
        pytest.param([("image_pulls", 6, 6), ("kubelet", 8, 6), ("image_pulls", "auto", 24)], id="a number wins"),
        pytest.param([("kubelet", 8, 24), ("image_pulls", "unmanaged", 3), ("kubelet", 8, 3)], id="unmanaged wins"),
    ],
)
def test_a_part_that_a_run_leaves_out_keeps_its_share_of_containerds_settings(machine, steps):
    containerd = ContainerdFolder(machine)
    variables = {"kubelet": "kubelet_max_parallel_image_pulls", "image_pulls": "image_pulls_max_downloads"}
    for role, value, expected in steps:
        containerd.converge({variables[role]: value})
        assert limit(containerd) == expected
    containerd.converge({}, "kubelet", "image_pulls")
    assert (limit(containerd), owner.is_in_use(containerd.root)) == (3, False)


@pytest.mark.parametrize(("earlier", "afterwards"), [(24, 48), (7, 7)], ids=["worked out", "the user's number"])
def test_the_overlay_of_0_2_is_kept_as_what_it_was(machine, earlier, afterwards):
    containerd = ContainerdFolder(machine)
    main, ours = overlay.FILES_OF_0_2
    machine.write(ours, f"version = 3\n[plugins.'io.containerd.transfer.v1.local']\n{downloads.KEY} = {earlier}\n")
    machine.write(main, f'version = 3\nimports = ["../containerd/config.toml", "{machine.at(ours)}"]\n')
    line = f"ExecStart={containerd.program} --config {main}"
    machine.write(start.drop_in_of(UNIT), f"{HEADER}\n[Service]\nExecStart=\n{line}\n")
    containerd.restart("--config", main)
    containerd.converge({"kubelet_max_parallel_image_pulls": 2})
    assert (limit(containerd), machine.at(main).exists()) == (earlier, False)
    containerd.converge({"kubelet_max_parallel_image_pulls": 16})
    assert limit(containerd) == afterwards


@pytest.mark.parametrize(
    ("version", "slots", "at_once", "limited_by"),
    [("2.1", 7, 3, "runtime"), ("2.1", 2, 2, "slots"), ("1.7", 7, 7, "slots"), ("1.7", 20, 10, "rate")],
)
def test_the_facts_say_what_limits_pulls(machine, version, slots, at_once, limited_by):
    settings = config.with_defaults({"maxParallelImagePulls": slots})
    found = pull_limits.limits(settings, ContainerdFolder(machine, version).running)
    assert (found["at_once"], found["limited_by"]) == (at_once, limited_by)


@pytest.mark.parametrize("host", ["docker.io", "https://index.docker.io/v1/", "registry-1.docker.io"])
def test_a_login_for_docker_hub_is_for_the_host_that_containerd_asks(host):
    given = {"image_pulls_logins": {host: {"username": "me", "password": "mine\n"}}}
    logins = planning.request(given).parts["image_pulls"]["logins"]
    assert logins == {"registry-1.docker.io": {"username": "me", "password": "mine"}}


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("nginx", "docker.io/library/nginx:latest"),
        (" me/app:1 ", "docker.io/me/app:1"),
        ("index.docker.io/nginx:1", "docker.io/library/nginx:1"),
        ("localhost/app", "localhost/app:latest"),
        (f"example.com:5000/a/b:1@{DIGEST}", f"example.com:5000/a/b@{DIGEST}"),
    ],
)
def test_an_image_gets_the_name_that_a_pod_would_find(given, stored):
    assert planning.request({"image_pulls_preload": [given]}).parts["image_pulls"]["preload"] == [stored]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " "])
def test_a_certificate_is_the_same_with_any_line_ends(tmp_path, line_end):
    text = Authority(tmp_path).certificate.read_text()
    mirror = {"url": "https://m.example.com/", "ca": text.replace("\n", line_end)}
    found = planning.request({"image_pulls_mirrors": {"docker.io": mirror}}).parts["image_pulls"]["mirrors"]
    assert found == {"docker.io": [{**found["docker.io"][0], "url": "https://m.example.com", "ca": [text]}]}


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"image_pulls_max_downloads": 0}, "from 1 to 1024"),
        ({"image_pulls_preload": ["--help"]}, "Name an image as a pod does"),
        ({"image_pulls_preload": ["me:hunter2@example.com/app"]}, "with a login"),
        ({"image_pulls_mirrors": {"../etc": ["https://a"]}}, "is no registry"),
        ({"image_pulls_mirrors": {"docker.io": ["mirror.example.com"]}}, "such as https://"),
        ({"image_pulls_mirrors": {"docker.io": ["https://me:hunter2@a"]}}, "holds a login"),
        ({"image_pulls_mirrors": {"docker.io": [{"url": "https://a", "ca": "ca.pem"}]}}, "lookup('file'"),
        ({"image_pulls_mirrors": {"docker.io": [{"url": "https://a", "ca": "PRIVATE KEY hunter2"}]}}, "private key"),
        ({"image_pulls_mirrors": {"a.b": [{"url": "https://a", "skipverify": True}]}}, "Did you mean skip_verify?"),
        ({"image_pulls_mirrors": {"a.b": [{"url": "https://a", "header": {"A": "hunter2\nB: c"}}]}}, "on one line"),
        ({"image_pulls_mirrors": {"a.b": [{"url": "https://a", "client": "client.pem"}]}}, "as absolute paths"),
        ({"image_pulls_mirrors": {"a.b": ["http://a"]}}, "{url: http://a, trusted: true}"),
        ({"image_pulls_mirrors": {"_default": ["https://a"]}}, "{url: https://a, trusted: true}"),
        ({"image_pulls_logins": {"a.b": "me:hunter2"}}, "a mapping with username and password"),
        ({"image_pulls_logins": {"me:hunter2@a.b": {}}}, "'a.b' is no host"),
        ({"image_pulls_logins": {"a.b": {"user": "me", "password": "hunter2"}}}, "Did you mean username?"),
        ({"image_pulls_logins": {"a.b": {"username": "hunter2", "password": 1234}}}, "Give it in quotes"),
        ({"node_runtime_config": {"root": "/data"}}, "running containers would be lost"),
        ({"node_runtime_config": {"plugins": {"cri": {"registry": {"configs": {"a": "hunter2"}}}}}}, "pulls_logins"),
    ],
)
def test_a_bad_value_is_refused_and_no_secret_is_shown(given, says):
    with pytest.raises(ProvisionError) as refusal:
        planning.request(given)
    assert (says in str(refusal.value), "hunter2" in str(refusal.value)) == (True, False)
