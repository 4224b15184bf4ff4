"""Whatever the release, a setting of the installer's that the user did not name comes out the same."""

import pytest

from lab.containerd_folder import INSTALLERS, ContainerdFolder, default_config, releases
from plugins.module_utils.host import commands
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import STATE_DIR
from plugins.module_utils.runtime import dumped, fragments
from plugins.module_utils.runtime.settings import DEFAULT_CONFIG, dump

OURS = {"node_runtime_config": {"plugins": {"io.containerd.cri.v1.runtime": {"max_container_log_line_size": 777}}}}
DROP_IN = "/etc/containerd/config.toml.d/90-kubenode.toml"


def assert_has_both(containerd):
    assert containerd.setting("max_container_log_line_size") == ["777"]
    assert containerd.running.cgroup_driver == "systemd"
    assert containerd.running.pause_image == "lab.invalid/busybox:1"


def as_of_k3s(machine, version, config):
    """Return a containerd that is not its unit's main process, and whose config imports a folder of drop-ins."""
    lines = [line for line in config.splitlines(True) if not line.startswith("imports")]
    folder = machine.at(DROP_IN).parent
    containerd = ContainerdFolder(machine, version, "".join([f'imports = ["{folder}/*.toml"]\n', *lines]))
    containerd.shown["MainPID"] = "1"
    # containerd reads the pattern as a path of this machine, and we as one below the root.
    machine.at(str(folder)).parent.mkdir(parents=True)
    folder.mkdir()
    machine.at(str(folder)).symlink_to("/etc/containerd/config.toml.d")
    return containerd


def write_drop_in(containerd):
    """Write what the plan has for the drop-in. The restart is the kubelet's, which these folders lack."""
    overlay = containerd.overlay()
    key = ("plugins", "io.containerd.cri.v1.runtime", "max_container_log_line_size")
    containerd.folder.write(DROP_IN, overlay.rancher_text({**overlay.theirs, key: "777"}))


@pytest.mark.parametrize("version", releases("2.1", "2.3", "2.4"))
@pytest.mark.parametrize("root_version", [2, 3])
def test_a_drop_in_for_k3s_has_the_version_of_the_file_that_imports_it(machine, version, root_version):
    containerd = as_of_k3s(machine, version, INSTALLERS if root_version == 2 else default_config("2.1"))
    write_drop_in(containerd)
    assert f"version = {root_version}\n" in machine.at(DROP_IN).read_text()
    assert_has_both(containerd)


def test_a_drop_in_that_would_replace_a_whole_table_of_containerd_1_is_refused(machine):
    with pytest.raises(ProvisionError, match=r"would also change the installer's .*disable_apparmor"):
        as_of_k3s(machine, "1.7", INSTALLERS).plan(OURS)


def test_the_dump_of_containerd_2_0_is_not_trusted_with_an_older_file(machine):
    """Up to 2.0.5, `config dump` shows the CRI plugin's defaults for a file of version 2. 2.1 stands in for it."""
    containerd = ContainerdFolder(machine)

    def as_2_0_5(*words):
        text = commands.run(containerd.program, "config", "default") if words[-1] == "dump" else containerd.run(*words)
        return text.replace("use_local_image_pull = false", "")

    values = dump(as_2_0_5, containerd.program, DEFAULT_CONFIG)
    assert "lab.invalid/busybox:1" in dumped.as_text(values)


@pytest.mark.parametrize("version", ["1.6", "1.7"])
def test_a_file_with_no_version_may_disable_plugins_by_their_short_names(machine, version):
    config = INSTALLERS.replace("version = 2", 'disabled_plugins = ["zfs", "restart"]')
    containerd = ContainerdFolder(machine, version, config.replace('"io.containerd.grpc.v1.cri"', "cri"))
    containerd.converge(OURS)
    assert_has_both(containerd)
    (disabled,) = containerd.setting("disabled_plugins")
    assert dumped.texts_in(disabled) == ["io.containerd.snapshotter.v1.zfs", "io.containerd.internal.v1.restart"]
    assert not containerd.converge(OURS).actions


@pytest.mark.parametrize("version", releases("1.7", "2.1", "2.3"))
def test_the_cri_plugin_cannot_be_disabled(machine, version):
    with pytest.raises(ProvisionError, match="in disabled_plugins, so the kubelet could start no pod"):
        ContainerdFolder(machine, version).converge(
            {"node_runtime_config": {"disabled_plugins": ["io.containerd.grpc.v1.cri"]}}
        )


@pytest.mark.parametrize("table", ["transfer.v1.local", "cri.v1.images"])
@pytest.mark.parametrize("is_one_run", [True, False], ids=["in one run", "role by role"])
def test_two_limits_on_downloads_are_refused_unless_they_agree(machine, table, is_one_run):
    def limits(number):
        ours = {"node_runtime_config": {"plugins": {f"io.containerd.{table}": {"max_concurrent_downloads": number}}}}
        return {**ours, "image_pulls_max_downloads": 12} if is_one_run else ours

    containerd = ContainerdFolder(machine)
    containerd.converge({"image_pulls_max_downloads": 12})
    with pytest.raises(ProvisionError, match="image_pulls_max_downloads is 12, but node_runtime_config sets"):
        containerd.converge(limits(5))
    containerd.converge(limits(12))
    assert "12" in containerd.setting("max_concurrent_downloads")


def test_two_parts_that_give_one_key_different_values_are_refused(machine):
    containerd = ContainerdFolder(machine)
    machine.write(
        f"{STATE_DIR}/containerd.json", fragments.as_text({"other": fragments.Fragment([[["oom_score"], -1]])})
    )
    with pytest.raises(ProvisionError, match="roles node_runtime and other give containerd's oom_score different"):
        containerd.converge({"node_runtime_config": {"oom_score": -2}})
