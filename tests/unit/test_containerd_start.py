"""Which config containerd starts on when something is wrong. tests/nodes/test_runtime.py has the real starts."""

import shutil

import pytest

from lab import planning
from lab.containerd_folder import INSTALLERS, UNIT, ContainerdFolder
from plugins.module_utils.engine.actions import RELOAD
from plugins.module_utils.host.root import STATE_DIR
from plugins.module_utils.resources.node import Node
from plugins.module_utils.runtime import last_good, start
from plugins.module_utils.runtime.settings import DEFAULT_CONFIG

OURS = {"node_runtime_config": {"oom_score": -7}}
RECORD = f"{STATE_DIR}/containerd.json"
EDITED = f"{INSTALLERS}[debug]\nlevel = 'warn'\n"


@pytest.fixture
def containerd(machine):
    made = ContainerdFolder(machine, config=f'imports = ["conf.d/*.toml"]\n{INSTALLERS}')
    made.converge(OURS)
    return made


def spoil_record(machine):
    machine.write(RECORD, machine.at(RECORD).read_text().replace("-7", '"text"'))


@pytest.mark.parametrize(
    "refuses", [lambda values: "", lambda values: "no overlay"], ids=["it has passed", "it stops any config"]
)
def test_a_start_that_has_failed_for_another_reason_keeps_our_settings(containerd, refuses):
    containerd.refuses = refuses
    containerd.fail_to_start()
    containerd.restart()
    assert containerd.said == ""
    assert containerd.setting("oom_score") == ["-7"]


def test_settings_on_which_containerd_does_not_come_up_are_left_out_for_one_start(containerd):
    containerd.refuses = lambda values: "bad score" if values[("oom_score",)] == "-7" else ""
    containerd.fail_to_start()
    containerd.restart()
    assert containerd.said == "containerd starts without the settings of kubenode.provision: bad score"
    assert containerd.setting("oom_score") == ["0"]
    containerd.restart()
    assert containerd.setting("oom_score") == ["-7"]


@pytest.mark.parametrize(
    "harm",
    [
        pytest.param(spoil_record, id="it refuses the new config"),
        pytest.param(lambda machine: machine.write(RECORD, "{"), id="our record is damaged"),
        pytest.param(lambda machine: machine.write(DEFAULT_CONFIG, "[plugins"), id="the installer's does not parse"),
    ],
)
def test_the_last_config_that_worked_comes_before_the_installers(containerd, machine, harm):
    harm(machine)
    containerd.restart()
    assert "with the last settings of kubenode.provision that worked" in containerd.said
    assert containerd.setting("oom_score") == ["-7"]


@pytest.mark.parametrize("path", [DEFAULT_CONFIG, "/etc/containerd/conf.d/new one.toml"], ids=["edited", "imported"])
def test_but_it_never_hides_a_later_edit_of_the_installers(containerd, machine, path):
    spoil_record(machine)
    machine.write(path, EDITED)
    containerd.restart()
    assert containerd.setting("debug", "level") == ["warn"]


def test_a_node_of_release_0_3_gets_its_last_good_config_with_no_restart_and_no_reload(containerd, machine):
    drop_in = machine.at(start.drop_in_of(UNIT))
    drop_in.write_text("".join(line for line in drop_in.read_text().splitlines(True) if "cmp -s" not in line))
    for path in (last_good.FILE, last_good.SCRIPT):
        machine.at(path).unlink()
    made = containerd.converge(OURS)
    assert not [action for action in made.actions if RELOAD in action.undo]
    assert "restarted" not in str(planning.lines(made))
    assert machine.at(last_good.FILE).read_text() == machine.at(start.CONFIG).read_text()
    assert not containerd.converge(OURS).actions


def test_removal_takes_the_last_good_config_too(containerd, machine):
    containerd.converge({"node_runtime_state": "absent"})
    assert not list(machine.at(STATE_DIR).glob("*containerd*"))


def test_the_last_good_config_does_not_hide_the_installers_move_to_another_file(containerd, machine):
    spoil_record(machine)
    machine.write("/etc/new.toml", EDITED)
    machine.write(
        f"/usr/lib/systemd/system/{UNIT}", f"[Service]\nExecStart={containerd.program} --config /etc/new.toml"
    )
    containerd.restart()
    assert containerd.setting("debug", "level") == ["warn"]


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        pytest.param({"oom_score": -7}, [], id="the same"),
        pytest.param({"oom_score": -8}, ["containerd oom_score: -7 → -8"], id="another"),
        pytest.param({}, ["containerd oom_score: -7 → 0 (reverted)"], id="none"),
    ],
)
def test_the_plan_for_a_containerd_that_is_down_starts_from_its_last_settings(containerd, monkeypatch, settings, lines):
    shutil.rmtree(containerd.folder.at("/proc/7"))
    containerd.shown.update(MainPID="0", SubState="dead", ActiveState="inactive", LoadState="loaded")
    monkeypatch.setattr(Node, "is_containerd_down", True)  # The folder has no kubelet to need it.
    changes = containerd.plan({"node_runtime_config": settings}).changes()
    assert [each.line() for each in changes if each.what.startswith("containerd")] == [
        *lines,
        "containerd.service: down → restarted",
    ]
