"""Mirrors' files beside those of others, and the questions before a change. Lab nodes do the pulling."""

import stat
import sys
import tomllib

import pytest

from lab import planning
from lab.containerd_folder import CERTS, INSTALLERS, ContainerdFolder, default_config, releases
from lab.pki import Authority
from plugins.module_utils.audit import survey
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.run.machine import Machine

# Nothing listens on these. The node has not joined, so that is a warning.
CACHE, OTHER = "https://127.0.0.1:9", "https://127.0.0.2:9"
OF_KUBESPRAY = """server = "https://docker.io"
[host."https://registry-1.docker.io"]
  capabilities = ["pull","resolve"]
  skip_verify = false
  override_path = false
"""
each_version = pytest.mark.parametrize("version", releases("1.6", "1.7", "2.1", "2.3", "2.4"))
each_new_version = pytest.mark.parametrize("version", releases("2.3", "2.4"))
DOCKERS = "/etc/docker/certs.d"
LOGIN = {"image_pulls_logins": {"127.0.0.1:9": {"username": "me", "password": "mine"}}}


@pytest.fixture
def containerd(machine):
    return ContainerdFolder(machine)


def mirrors(**registries):
    return {"image_pulls_mirrors": {name.replace("_io", ".io"): given for name, given in registries.items()}}


def hosts(machine, registry):
    return tomllib.loads(machine.at(f"{CERTS}/{registry}/hosts.toml").read_text())


def with_default_config(machine, version, path="", pulls_by_itself=False):
    config = default_config(version).replace("config_path = ''", f"config_path = '{path}'", 1)
    config = config.replace("use_local_image_pull = false", f"use_local_image_pull = {str(pulls_by_itself).lower()}")
    return ContainerdFolder(machine, version, config)


def local_pulls(is_on):
    return {"node_runtime_config": {"plugins": {"io.containerd.cri.v1.images": {"use_local_image_pull": is_on}}}}


def test_each_option_is_written_and_a_header_is_for_root_alone(containerd, machine, tmp_path):
    authority = Authority(tmp_path)
    machine.write("/ca.pem", authority.certificate.read_text())
    machine.write("/client.pem", authority.issue("client").decode())
    options = {"skip_verify": True, "override_path": True, "client": "/client.pem", "header": {"X-Key": 'a "marked"'}}
    given = mirrors(quay_io=[{"url": f"{CACHE}/x", "ca": ["/ca.pem", authority.certificate.read_text()], **options}])
    made = containerd.converge(given)
    assert hosts(machine, "quay.io")["host"][f"{CACHE}/x"] == {
        **options,
        "capabilities": ["pull", "resolve"],
        "ca": ["/ca.pem", f"{CERTS}/quay.io/kubenode-1-1.pem"],
        "client": [["/client.pem", ""]],
        "header": {"X-Key": ['a "marked"']},
    }
    assert stat.S_IMODE(machine.at(f"{CERTS}/quay.io/hosts.toml").stat().st_mode) == 0o600
    assert "marked" not in str([planning.lines(made), [action.text_diff for action in made.actions]])
    assert ["It is not proven" in warning for warning in made.warnings] == [True]
    assert not containerd.converge(given).actions


@pytest.mark.parametrize(("ca", "says"), [("/etc", "no file of cert"), ("/a.der", "no file of cert"), ("/b", "not on")])
def test_a_ca_that_would_stop_all_pulls_is_refused(containerd, machine, ca, says):
    machine.at("/a.der").write_bytes(b"\x30\x82\x01\x00")
    with pytest.raises(ProvisionError, match=f"has the ca {ca}, which is {says}"):
        containerd.converge(mirrors(quay_io=[{"url": CACHE, "ca": ca}]))


@each_version
def test_containerd_gets_a_config_path_and_keeps_its_inline_mirrors(machine, version):
    registry = '[plugins."io.containerd.grpc.v1.cri".registry'
    inline = f'{registry}.mirrors."docker.io"]\nendpoint = ["{OTHER}"]\n'
    inline += f'{registry}.configs."127.0.0.2:9".tls]\ninsecure_skip_verify = true\n' * (version < "2")
    containerd = ContainerdFolder(machine, version, INSTALLERS + inline)
    containerd.converge(mirrors(ghcr_io=[CACHE]))
    assert (containerd.setting("registry", "config_path"), containerd.setting("docker.io", "endpoint")) == ([CERTS], [])
    assert [list(hosts(machine, name)["host"]) for name in ("ghcr.io", "docker.io")] == [[CACHE], [OTHER]]
    assert hosts(machine, "docker.io")["host"][OTHER].get("skip_verify", False) == (version < "2")
    containerd.converge({}, "image_pulls")
    assert (OTHER in str(containerd.setting("docker.io", "endpoint")), machine.at(CERTS).exists()) == (True, False)


def test_default_is_refused_while_a_folder_of_others_would_hide_it(containerd, machine):
    machine.write(f"{CERTS}/docker.io/hosts.toml", OF_KUBESPRAY)
    with pytest.raises(ProvisionError, match=r"cannot serve docker\.io .* docker\.io: \[\]"):
        containerd.converge(mirrors(_default=[CACHE]))
    containerd.converge(mirrors(_default=[CACHE], docker_io=[], quay_io=[]))
    assert (list(hosts(machine, "_default")["host"]), hosts(machine, "quay.io")) == ([CACHE], {"host": {}})
    assert machine.at(f"{CERTS}/docker.io/hosts.toml").read_text() == OF_KUBESPRAY


def test_a_file_that_another_tool_has_replaced_stays(containerd, machine):
    containerd.converge(mirrors(quay_io=[CACHE]))
    replaced = machine.write(f"{CERTS}/quay.io/hosts.toml", OF_KUBESPRAY)
    containerd.converge({"image_pulls_state": "absent"})
    assert replaced.read_text() == OF_KUBESPRAY


def test_our_folder_repeats_spegels_default_which_it_would_hide(containerd, machine):
    machine.write(f"{CERTS}/_default/hosts.toml", f"[host.'{OTHER}']\ncapabilities = ['pull']\nca = 'ca.crt'")
    containerd.converge(mirrors(quay_io=[CACHE]))
    found = hosts(machine, "quay.io")["host"]
    assert (list(found), found[OTHER]["ca"]) == ([OTHER, CACHE], f"{CERTS}/_default/ca.crt")


def test_and_a_ca_in_dockers_folder(machine):
    folders = f'[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{CERTS}:/etc/docker/certs.d"\n'
    machine.write("/etc/docker/certs.d/quay.io/ca.crt", "")
    ContainerdFolder(machine, "1.7", INSTALLERS + folders).converge(mirrors(quay_io=[CACHE]))
    assert hosts(machine, "quay.io")["ca"] == "/etc/docker/certs.d/quay.io/ca.crt"


@each_new_version
@pytest.mark.parametrize(
    ("path", "folder"),
    [
        pytest.param("", CERTS, id="none stands for the default list"),
        pytest.param(f"{CERTS}:{DOCKERS}", CERTS, id="the default list"),
        pytest.param("/etc/a:/etc/b", "/etc/a", id="another list"),
        pytest.param(":/etc/a", "/etc/a", id="an empty entry is no folder"),
    ],
)
def test_the_transfer_service_gets_one_folder_since_it_reads_no_list(machine, version, path, folder):
    containerd = with_default_config(machine, version, path)
    containerd.converge(mirrors(quay_io=[CACHE]))
    assert containerd.setting("registry", "config_path") == [folder]
    assert containerd.setting("use_local_image_pull") == ["false"]
    assert CACHE in machine.at(f"{folder}/quay.io/hosts.toml").read_text()
    assert not containerd.converge(mirrors(quay_io=[CACHE])).actions
    containerd.converge({"image_pulls_state": "absent"})
    assert containerd.setting("registry", "config_path") == [path]


@each_new_version
@pytest.mark.parametrize("path", ["", f"{CERTS}:{DOCKERS}"])
def test_a_list_that_containerd_reads_stays_and_needs_no_restart(machine, version, path):
    machine.write(f"{DOCKERS}/quay.io/ca.crt", "")
    containerd = with_default_config(machine, version, path, pulls_by_itself=True)
    containerd.converge(mirrors(quay_io=[CACHE]))
    assert containerd.starts == 1
    assert hosts(machine, "quay.io")["ca"] == f"{DOCKERS}/quay.io/ca.crt"
    assert not containerd.converge(mirrors(quay_io=[CACHE])).actions


@each_new_version
def test_the_mirrors_outlast_a_login_that_comes_and_goes(machine, version):
    machine.write(f"{DOCKERS}/ghcr.io/ca.crt", "")
    containerd = with_default_config(machine, version)
    containerd.converge(mirrors(quay_io=[CACHE]))
    made = containerd.converge({**mirrors(quay_io=[CACHE]), **LOGIN})
    assert containerd.setting("registry", "config_path") == [""]
    assert f"now reads {DOCKERS}" in str(made.warnings)
    made = containerd.converge(mirrors(quay_io=[CACHE]))
    assert containerd.setting("registry", "config_path") == [CERTS]
    assert f"no longer reads {DOCKERS}" in str(made.warnings)


@pytest.mark.parametrize("version", releases("2.1", "2.3"))
def test_the_mirrors_outlast_a_run_of_another_role_that_turns_the_transfer_service_on(machine, version):
    containerd = with_default_config(machine, version, f"{CERTS}:{DOCKERS}", pulls_by_itself=True)
    containerd.converge(mirrors(quay_io=[CACHE]))
    containerd.converge(local_pulls(False))
    assert containerd.setting("registry", "config_path") == [CERTS]


@pytest.mark.parametrize("version", releases("2.1", "2.3"))
def test_a_folder_that_the_installers_config_had_containerd_read_is_repeated(machine, version):
    machine.write(f"{DOCKERS}/ghcr.io/ca.crt", "")
    machine.write(f"{DOCKERS}/docker.io/hosts.toml", OF_KUBESPRAY)
    containerd = with_default_config(machine, version, f"{CERTS}:{DOCKERS}", pulls_by_itself=True)
    given = {**mirrors(quay_io=[CACHE]), **local_pulls(False)}
    containerd.converge(given)
    assert containerd.setting("registry", "config_path") == [CERTS]
    assert hosts(machine, "ghcr.io")["ca"] == f"{DOCKERS}/ghcr.io/ca.crt"
    assert hosts(machine, "docker.io") == tomllib.loads(OF_KUBESPRAY)
    assert not containerd.converge(given).actions


@each_new_version
@pytest.mark.parametrize("path", ["", f"{CERTS}:{DOCKERS}"])
def test_the_mirrors_outlast_an_upgrade_with_no_run(machine, version, path):
    config = f'{INSTALLERS}[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{path}"\n'
    containerd = ContainerdFolder(machine, "1.7", config)
    containerd.converge({**mirrors(quay_io=[CACHE]), "node_runtime_config": {"oom_score": -1}})
    containerd.install(version)
    assert containerd.setting("registry", "config_path") == [CERTS]


@each_new_version
@pytest.mark.parametrize(
    ("path", "pulls_by_itself", "found"),
    [
        pytest.param("", True, {"quay.io": CACHE}, id="the default list is read"),
        pytest.param(f"{CERTS}:{DOCKERS}", False, {}, id="the transfer service reads no list"),
    ],
)
def test_the_audit_names_the_mirrors_that_containerd_reads(machine, version, path, pulls_by_itself, found):
    machine.write(f"{DOCKERS}/quay.io/hosts.toml", f'[host."{CACHE}"]\n')
    containerd = with_default_config(machine, version, path, pulls_by_itself)
    node = Machine(containerd.root, containerd.run, sys.executable).look(planning.node_spec({}, ["image_pulls"]), {})
    assert survey.of(node)["mirrors"] == found


def test_on_kubespray_its_own_list_is_the_place_for_docker_hub(machine):
    machine.lay_out_as_kubespray()
    machine.write(f"{CERTS}/docker.io/hosts.toml", OF_KUBESPRAY)
    folder = f'[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{CERTS}"\n'
    containerd = ContainerdFolder(machine, config=INSTALLERS + folder)

    def listed(host):
        given = [{"prefix": "docker.io", "mirrors": [{"host": host, "capabilities": ["pull", "resolve"]}]}]
        return containerd.converge({"containerd_registries_mirrors": given}, "image_pulls")

    with pytest.raises(ProvisionError, match="Give the mirror to Kubespray's containerd_registries_mirrors"):
        containerd.converge(mirrors(docker_io=[CACHE]))
    assert not listed("https://registry-1.docker.io").actions
    assert planning.lines(listed(CACHE)) == [f"mirrors of docker.io: https://registry-1.docker.io → {CACHE}"]
    containerd.converge({"image_pulls_state": "absent"})
    assert list(hosts(machine, "docker.io")["host"]) == [CACHE]


def test_an_entry_of_kubesprays_with_no_mirrors_gets_the_table_that_containerd_1_needs(machine):
    machine.lay_out_as_kubespray()
    machine.write(f"{CERTS}/docker.io/hosts.toml", 'server = "https://docker.io"\n')
    folder = f'[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{CERTS}"\n'
    containerd = ContainerdFolder(machine, config=INSTALLERS + folder)
    given = [{"prefix": "docker.io", "mirrors": []}, {"prefix": "quay.io", "server": CACHE, "mirrors": []}]

    containerd.converge({"containerd_registries_mirrors": given}, "image_pulls")

    assert hosts(machine, "quay.io") == {"server": CACHE, "host": {}}
    assert hosts(machine, "docker.io") == {"server": "https://docker.io"}, "Kubespray would write it back."


NO_FALLBACK = {"image_pulls_fallback": False}


def test_with_no_fallback_the_last_mirror_stands_for_the_registry(containerd, machine):
    theirs = f'server = "https://docker.io"\n[host."https://registry-1.docker.io"]\n[host."{OTHER}"]\n'
    machine.write(f"{CERTS}/_default/hosts.toml", theirs)
    given = mirrors(docker_io=[{"url": CACHE, "skip_verify": True, "header": {"A": "b"}}])
    containerd.converge(given)
    made = containerd.converge({**given, **NO_FALLBACK})
    found = hosts(machine, "docker.io")
    assert list(found.pop("host")) == [OTHER, CACHE]
    assert found == {"server": CACHE, "skip_verify": True, "header": {"A": ["b"]}}
    assert planning.lines(made)[0].endswith(f"→ {OTHER}, {CACHE} with no fallback")
    assert not containerd.converge({**given, **NO_FALLBACK}).actions


def test_with_no_fallback_a_registry_that_is_listed_with_no_mirrors_is_still_asked(containerd, machine):
    containerd.converge({**mirrors(_default=[CACHE], quay_io=[]), **NO_FALLBACK})
    assert hosts(machine, "_default")["server"] == CACHE
    assert hosts(machine, "quay.io") == {"host": {}}


def test_with_no_fallback_an_entry_of_kubesprays_has_to_name_its_mirror_as_the_server(machine):
    machine.lay_out_as_kubespray()
    containerd = ContainerdFolder(machine)

    def listed(host, **more):
        given = [{"prefix": "docker.io", "mirrors": [{"host": host}], **more}]
        return containerd.converge({"containerd_registries_mirrors": given, **NO_FALLBACK})

    listed("https://registry-1.docker.io")
    with pytest.raises(ProvisionError, match=f"Give that entry `server: {CACHE}`"):
        listed(CACHE)
    listed(CACHE, server=CACHE)
    assert hosts(machine, "docker.io")["server"] == CACHE


def config_path(path):
    return {"node_runtime_config": {"plugins": {"io.containerd.grpc.v1.cri": {"registry": {"config_path": path}}}}}


@each_version
def test_a_config_path_of_the_users_is_read_and_gets_our_mirrors_too(machine, version):
    containerd = ContainerdFolder(machine, version)
    containerd.converge({**config_path("/etc/spegel"), **mirrors(quay_io=[CACHE])})
    assert containerd.setting("registry", "config_path") == ["/etc/spegel"]
    assert CACHE in machine.at("/etc/spegel/quay.io/hosts.toml").read_text()
    assert not containerd.converge({**config_path("/etc/spegel"), **mirrors(quay_io=[CACHE])}).actions
    containerd.converge(config_path("/etc/spegel"), "node_runtime", "image_pulls")
    assert containerd.setting("registry", "config_path") == ["/etc/spegel"]


@pytest.mark.parametrize(
    ("path", "more", "says"),
    [
        pytest.param("certs.d", "", "absolute path", id="relative"),
        pytest.param("/etc/os-release", "", "a folder's absolute path", id="a file"),
        pytest.param("/a:/b", "", "reads no list", id="a list that the transfer service would not read"),
        pytest.param(
            "/a",
            f'[plugins."io.containerd.grpc.v1.cri".registry.mirrors."a.io"]\nendpoint = ["{OTHER}"]\n',
            "beside the mirrors in its own config",
            id="inline mirrors",
        ),
    ],
)
def test_a_config_path_that_would_not_be_read_is_refused(machine, path, more, says):
    with pytest.raises(ProvisionError, match=says):
        ContainerdFolder(machine, config=INSTALLERS + more).converge(config_path(path))


def test_a_run_of_node_runtime_alone_does_not_leave_our_mirrors_behind(containerd):
    containerd.converge(mirrors(quay_io=[CACHE]))
    with pytest.raises(ProvisionError, match="files of image_pulls_mirrors are elsewhere"):
        containerd.converge(config_path("/etc/spegel"))


@pytest.mark.parametrize("path", [f"{CERTS}/", "/etc/link"])
def test_another_spelling_of_the_folder_keeps_our_mirrors(containerd, machine, path):
    containerd.converge(mirrors(quay_io=[CACHE]))
    machine.at("/etc/link").symlink_to("containerd/certs.d")
    containerd.converge({**mirrors(quay_io=[CACHE]), **config_path(path)})
    assert list(hosts(machine, "quay.io")["host"]) == [CACHE]
    assert not containerd.converge({**mirrors(quay_io=[CACHE]), **config_path(path)}).actions


def test_a_config_path_that_leaves_the_files_of_others_behind_gets_a_warning(machine):
    machine.write(f"{CERTS}/docker.io/hosts.toml", OF_KUBESPRAY)
    made = with_default_config(machine, "2.1", CERTS).converge(config_path("/etc/spegel"))
    assert made.warnings == [f"containerd no longer reads {CERTS}, which has the files of others for docker.io."]
