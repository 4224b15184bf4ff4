"""The engine, on a folder. Its commands really run, and only systemd's are left out."""

import os
import subprocess

import pytest

from plugins.module_utils.engine import history, recovery
from plugins.module_utils.engine.actions import Action, add_folder, enable, in_stage, restart, set_kernel_value, write
from plugins.module_utils.engine.changes import Change
from plugins.module_utils.engine.plan import Plan
from plugins.module_utils.engine.stages import Stage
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
    return "NeedDaemonReload=no\nLoadState=loaded" if words[0].startswith("system") else commands.run(*words)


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
    assert (entry["outcome"], entry["changes"][-2]) == (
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

    def block_the_undo():
        os.makedirs(root.path("/etc/.kubenode-undo.tmp/1/in the way"))
        fail()

    with pytest.raises(ChangeError, match=r"(?s)Undoing the change failed too.*systemctl start kubenode-undo-"):
        carry_out(
            root, run, Plan([*write(root, "/etc/old", "new"), *write(root, ODD, "new"), Action(block_the_undo)]), []
        )
    assert (root.read("/etc/old"), root.exists(ODD), outcomes(root)) == ("new", False, ["undo failed"])
    assert (recover(root), len(recovery.pending(root))) == (1, 1)
    subprocess.run(["rm", "-r", root.path("/etc/.kubenode-undo.tmp")], check=True)
    assert (recover(root), snapshot(root), outcomes(root)) == (0, before, ["undone"])


def test_services_restart_again_only_once_the_old_files_are_back_and_only_if_they_did_before(root):
    seen = []

    def restarting(name, works):
        def look(since):
            seen.append((name, root.read("/etc/gone")))

        def verify(since):
            look(since)
            if not works:
                raise ProvisionError("It died.")

        return restart(run, Change(name, "running", "restarted"), verify, look)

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


@pytest.mark.parametrize(
    "path",
    [
        "/etc/sysctl.d/a.conf",
        "/etc/modules-load.d/a.conf",
        "/etc/modprobe.d/a.conf",
        "/etc/tmpfiles.d/a.conf",
        "/etc/udev/rules.d/a.rules",
        "/etc/default/grub.d/a.cfg",
        "/etc/systemd/system/multi-user.target.wants/a.swap",
    ],
)
def test_what_a_boot_reads_early_is_written_only_after_the_proof_whatever_the_plan_says(root, path):
    seen = []
    proof = Action(lambda: seen.append((root.read("/proc/knob"), root.exists(path))), stage=Stage.PROOF)
    carry_out(root, run, Plan([*write(root, path, "x"), proof, *set_kernel_value(root, "k", "/proc/knob", "1")]), [])
    assert seen == [("1\n", False)]
    assert root.exists(path)


def test_a_sysctl_that_lets_no_process_start_is_taken_back_first_and_with_none(root):
    def run_unless_starved(*words):
        if root.read("/proc/knob") == "1\n":
            raise ProvisionError("Cannot fork.")
        return run(*words)

    before = snapshot(root)
    starving = in_stage(Stage.SYSCTLS, set_kernel_value(root, "knob", "/proc/knob", "1"))
    later = in_stage(Stage.CONFIG, [*write(root, "/etc/old", "new"), Action(fail)])
    with pytest.raises(ChangeError, match="The change was undone"):
        carry_out(root, run_unless_starved, Plan([*starving, *later]), [])
    assert snapshot(root) == before


def test_a_key_that_a_module_has_brought_gets_its_first_value_back(root):
    loading = Action(lambda: put(root.path("/proc/new"), b"7\n"))
    with pytest.raises(ChangeError):
        carry_out(root, run, Plan([loading, *set_kernel_value(root, "new", "/proc/new", "1"), Action(fail)]), [])
    assert root.read("/proc/new") == "7\n"


def test_an_error_with_no_text_is_named_by_its_type_and_place(root):
    with pytest.raises(ChangeError, match=r"StopIteration, in \w+ at transaction.py:\d+.*\nThe change was undone"):
        carry_out(root, run, Plan([Action(lambda: next(iter([])))]), [])


def test_a_command_that_hangs_is_killed(monkeypatch):
    monkeypatch.setattr(commands, "time_limit", lambda command: 0.1)
    with pytest.raises(ProvisionError, match=r"`sleep 60` did not end within 0\.1 s"):
        commands.run("sleep", "60")


def test_each_command_of_the_recovery_script_has_a_time_limit(root):
    with pytest.raises(Killed):
        carry_out(root, run, Plan([*every_kind(root), Action(die)]), [])
    lines = [line for line in root.read(recovery.SCRIPT).splitlines() if line.endswith("|| failed=1")]
    assert {line.split()[0] for line in lines} == {"timeout"}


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
