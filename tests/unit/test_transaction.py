"""The engine, on a folder. Its commands really run, and only systemd's are left out."""

import contextlib
import os
import subprocess

import pytest

from plugins.module_utils.engine import history, recovery
from plugins.module_utils.engine.actions import Action, add_folder, command, enable, restart, set_kernel_value, write
from plugins.module_utils.engine.changes import Change
from plugins.module_utils.engine.plan import Disruption, Draft, Plan, Restart
from plugins.module_utils.engine.transaction import carry_out
from plugins.module_utils.host import commands
from plugins.module_utils.host.errors import ChangeError, ProvisionError
from plugins.module_utils.host.files import put
from plugins.module_utils.host.root import Root

ODD = "/etc/it's $HOME; 100%/a b"


class Killed(BaseException):
    """Nothing catches this, so the transaction is left as a kill leaves it."""


def fail():
    raise OSError("Disk on fire.")


def die():
    raise Killed


def run(*words):
    return "" if words[0].startswith("system") else commands.run(*words)


@pytest.fixture
def root(tmp_path):
    root = Root(str(tmp_path))
    put(root.path("/etc/old"), b"old\xff", 0o640)
    put(root.path("/etc/gone"), b"gone")
    put(root.path("/etc/mode"), b"same", 0o600)
    put(root.path("/proc/knob"), b"60\n")
    os.makedirs(root.path(os.path.dirname(ODD)))
    os.makedirs(root.path("/etc/systemd/system/multi-user.target.wants"))
    return root


def snapshot(root):
    listing = "find etc proc -printf '%p %m %l\\n' | sort; find etc proc -type f -exec md5sum {} + | sort"
    return subprocess.check_output(listing, shell=True, cwd=root.folder)


def every_kind(root):
    return [
        *write(root, "/etc/old", "new"),
        *write(root, "/etc/gone", None),
        *write(root, "/etc/mode", "same"),
        *write(root, ODD, "new"),
        *add_folder(root, "/etc/folder"),
        *enable(root, "a.service", True),
        *set_kernel_value(root, "knob", "/proc/knob", "10"),
    ]


def recover(root):
    return subprocess.run(["sh", root.path(recovery.SCRIPT)], check=False, capture_output=True).returncode


def outcomes(root):
    return [entry["outcome"] for entry in history.load(root)]


def test_a_change_that_works_is_kept_and_recorded_with_its_values(root):
    carry_out(root, run, Plan(every_kind(root)), [])
    assert (every_kind(root), recovery.pending(root), root.exists(recovery.FOLDER)) == ([], [], False)
    (entry,) = history.load(root)
    assert (entry["outcome"], entry["changes"][-1]) == (
        "kept",
        {"what": "knob", "before": "60", "after": "10", "why": ""},
    )


@pytest.mark.parametrize("done", range(8))
def test_a_failure_after_any_action_leaves_all_as_it_was(root, done):
    before, actions = snapshot(root), every_kind(root)
    with pytest.raises(ChangeError, match=r"Disk on fire\.\nThe change was undone"):
        carry_out(root, run, Plan([*actions[:done], Action(fail), *actions[done:]]), [])
    assert (snapshot(root), outcomes(root), history.load(root)[0]["error"]) == (before, ["undone"], "Disk on fire.")


@pytest.mark.parametrize("done", range(8))
def test_after_a_kill_at_any_action_the_recovery_script_leaves_all_as_it_was(root, done):
    before, actions = snapshot(root), every_kind(root)
    with pytest.raises(Killed):
        carry_out(root, run, Plan([*actions[:done], Action(die), *actions[done:]]), [])
    assert len(recovery.pending(root)) == 1
    assert (recover(root), snapshot(root), outcomes(root)) == (0, before, ["undone"])


def test_an_undo_that_fails_keeps_the_recovery_unit_and_the_backups_until_it_works(root):
    before = snapshot(root)

    def block_the_way_back():
        os.makedirs(root.path("/etc/.kubenode-undo.tmp/1/in the way"))
        fail()

    with pytest.raises(ChangeError, match=r"(?s)Undoing the change failed too.*systemctl start kubenode-undo-"):
        carry_out(
            root, run, Plan([*write(root, "/etc/old", "new"), *write(root, ODD, "new"), Action(block_the_way_back)]), []
        )
    assert (root.read("/etc/old"), root.exists(ODD), outcomes(root)) == ("new", False, ["undo failed"])
    assert (recover(root), len(recovery.pending(root))) == (1, 1)
    subprocess.run(["rm", "-r", root.path("/etc/.kubenode-undo.tmp")], check=True)
    assert (recover(root), snapshot(root), outcomes(root)) == (0, before, ["undone"])


def test_services_restart_again_only_once_the_old_files_are_back_and_only_if_they_did_before(root):
    seen = []

    def restarting(name, works):
        @contextlib.contextmanager
        def proof(forward):
            yield
            seen.append((name, root.read("/etc/gone")))
            if forward and not works:
                raise ProvisionError("It died.")

        return restart(run, [command("systemctl", "restart", name)], proof, Change(name, "running", "restarted"))

    actions = [*write(root, "/etc/gone", "new"), restarting("a", True), restarting("b", False), restarting("c", True)]
    with pytest.raises(ChangeError, match="It died"):
        carry_out(root, run, Plan(actions), [])
    assert seen == [("a", "new"), ("b", "new"), ("a", "gone"), ("b", "gone")]


def test_a_final_action_waits_until_the_rest_is_kept(root):
    (final,) = (action.final() for action in write(root, "/etc/final", "x"))
    with pytest.raises(ChangeError):
        carry_out(root, run, Plan([final, Action(fail)]), [])
    assert not root.exists("/etc/final")
    with pytest.raises(ChangeError, match="What came before that is kept"):
        carry_out(root, run, Plan([Action(fail).final(), *write(root, "/etc/old", "new")]), [])
    assert (root.read("/etc/old"), outcomes(root)) == ("new", ["undone", "incomplete"])


def test_the_history_is_bounded_and_survives_damage(root):
    put(root.path(history.FILE), b'{"entries": [{"time": 1}]}')
    for number in range(25):
        summary = [Change(str(number), "a", "b")] * 150
        carry_out(root, run, Plan([Action(lambda: None).final()], summary=summary), [])
    entries = history.load(root)
    assert [entry["changes"][0]["what"] for entry in entries] == [str(number) for number in range(5, 25)]
    assert (len(entries[0]["changes"]), entries[0]["more_changes"]) == (100, 50)


def test_parts_plan_on_what_earlier_ones_leave_and_share_one_restart(root):
    def plan_restart(future, reasons):
        change = Change("service", future.read("/etc/gone"), "restarted", reasons)
        return Plan([Action(fail, change=change)], disruption=Disruption.RESTART)

    def part(name):
        return lambda future: Plan(
            write(root, "/etc/gone", future.read("/etc/gone") + name), [Restart("service", name, plan_restart)]
        )

    draft = Draft(root)
    draft.add_parts({name: part(name) for name in "ab"})
    draft.add_restarts()
    whole = draft.merged(["service"])
    assert (whole.changes()[2:], whole.disruption) == ([("service", "goneab", "restarted", "a; b")], Disruption.RESTART)


def test_a_file_is_replaced_whole_and_readable_under_any_umask(tmp_path):
    path, umask = tmp_path / "new/folder/file", os.umask(0o077)
    try:
        put(str(path), b"old")
        with path.open() as reader:
            put(str(path), b"new")
            assert reader.read() == "old"
    finally:
        os.umask(umask)
    assert [found.stat().st_mode & 0o777 for found in (path, path.parent, path.parent.parent)] == [0o644, 0o755, 0o755]
    assert os.listdir(path.parent) == ["file"]
