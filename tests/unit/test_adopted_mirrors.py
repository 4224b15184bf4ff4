"""A hosts.toml of someone else's, taken over and given back."""

import stat
import tomllib

import pytest

from lab import planning
from lab.containerd_folder import CERTS, INSTALLERS, ContainerdFolder
from plugins.module_utils.host.errors import ProvisionError

CACHE, OTHER = "https://127.0.0.1:9", "https://127.0.0.2:9"
THEIRS = f'# By hand\r\nserver = "https://quay.io"\r\n[host."{OTHER}"]\r\n  capabilities = ["pull"]\r\n'.encode()
ADOPTING = {"image_pulls_mirrors": {"quay.io": [CACHE]}, "kubenode_adopt": True}


@pytest.fixture
def containerd(machine):
    registry = f'[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "{CERTS}"\n'
    return ContainerdFolder(machine, config=INSTALLERS + registry)


def put_theirs(machine, registry="quay.io"):
    file = machine.write(f"{CERTS}/{registry}/hosts.toml", "")
    file.write_bytes(THEIRS)
    file.chmod(0o640)
    return file


def test_without_the_variable_each_file_is_refused_in_one_run(containerd, machine):
    files = [put_theirs(machine, registry) for registry in ("quay.io", "ghcr.io")]
    with pytest.raises(ProvisionError, match=r"(?s)quay\.io/hosts\.toml.*kubenode_adopt: true.*ghcr\.io/hosts\.toml"):
        containerd.converge({"image_pulls_mirrors": {"quay.io": [CACHE], "ghcr.io": [CACHE]}})
    assert [file.read_bytes() for file in files] == [THEIRS, THEIRS]


@pytest.mark.parametrize("removal", [{"image_pulls_mirrors": {}}, {"image_pulls_state": "absent"}], ids=str)
@pytest.mark.parametrize(("registry", "folder"), [("quay.io", "quay.io"), ("a.invalid:5000", "a.invalid_5000_")])
def test_a_file_is_taken_over_and_comes_back_as_it_was(containerd, machine, registry, folder, removal):
    file, given = put_theirs(machine, folder), {"image_pulls_mirrors": {registry: [CACHE]}}
    made = containerd.converge({**given, "kubenode_adopt": True})
    assert [line for line in planning.lines(made) if "kubenode_adopt takes the file over" in line]
    found = tomllib.loads(file.read_text())
    assert (found["server"], list(found["host"]), containerd.starts) == ("https://quay.io", [CACHE], 1)
    assert not containerd.converge(given).actions
    containerd.converge(removal)
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (THEIRS, 0o640)
    assert [each.name for each in file.parent.iterdir()] == ["hosts.toml"]


def test_no_step_leaves_the_registry_without_a_file(containerd, machine):
    put_theirs(machine)
    path = f"{CERTS}/quay.io/hosts.toml"
    for given in (ADOPTING, {"image_pulls_mirrors": {}}):
        contents = [action.leaves[path] for action in containerd.converge(given).actions if path in action.leaves]
        assert [bool(content) for content in contents] == [True]


def test_a_file_that_its_owner_has_written_again_stays_theirs(containerd, machine):
    file = put_theirs(machine)
    containerd.converge(ADOPTING)
    file.write_text("# Newer\n")
    containerd.converge({"image_pulls_state": "absent"})
    assert {each.name: each.read_text() for each in file.parent.iterdir()} == {"hosts.toml": "# Newer\n"}


def test_a_link_is_not_taken_over(containerd, machine):
    target = machine.write("/srv/hosts.toml", THEIRS.decode())
    machine.at(f"{CERTS}/quay.io").mkdir(parents=True)
    machine.at(f"{CERTS}/quay.io/hosts.toml").symlink_to("../../../../srv/hosts.toml")
    with pytest.raises(ProvisionError, match="That is a link"):
        containerd.converge(ADOPTING)
    assert CACHE not in target.read_text()


def test_a_mirror_may_serve_only_digests(containerd, machine):
    containerd.converge({"image_pulls_mirrors": {"quay.io": [{"url": CACHE, "capabilities": ["pull"]}]}})
    assert tomllib.loads(machine.at(f"{CERTS}/quay.io/hosts.toml").read_text())["host"] == {
        CACHE: {"capabilities": ["pull"]}
    }


def test_the_registrys_own_header_stays_and_its_mirrors_go_however_the_tables_are_written(containerd, machine):
    tables = f'[ host . "{OTHER}" ]\n[ host."{OTHER}".header ]\nkey = "a"\n[header]\nx-token = "b"'
    file = machine.write(f"{CERTS}/quay.io/hosts.toml", f'server = "https://quay.io"\n{tables}')
    assert f"mirrors of quay.io: {OTHER} → {CACHE}" in str(planning.lines(containerd.converge(ADOPTING)))
    found = tomllib.loads(file.read_text())
    assert (found["header"], list(found["host"])) == ({"x-token": "b"}, [CACHE])
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
