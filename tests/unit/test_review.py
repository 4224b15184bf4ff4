"""A plan is written, approved and applied, on nodes that are folders."""

import json

import pytest

from lab import planning
from lab.collection import Ansible
from lab.root_folder import RootFolder
from lab.stand_ins import StandIns, swappiness
from plugins.module_utils.engine.changes import Change
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet import layout
from plugins.module_utils.run import review
from plugins.module_utils.run.answer import Answer
from plugins.plugin_utils.rollout import approval
from plugins.plugin_utils.rollout.approval import Approval, Approved
from plugins.plugin_utils.rollout.host_plan import HostPlan, Safeguards
from plugins.plugin_utils.rollout.report import plan_file
from plugins.plugin_utils.rollout.schedule import Schedule

FIVE, SIX = (Change("vm.swappiness", "60", value) for value in "56")
FILES = {"kubenode_plan_file": "plan.json", "nfd_worker_state": "absent", "kubenode_serial": 1}
APPROVED = {**FILES, "kubenode_approved_plan": "plan.json"}


def job(key="marked", value=5):
    return {"node_tuning_sysctls": {"vm.swappiness": value, "net.ipv4.tcp_fastopen_key": key}}


@pytest.fixture
def nodes(installed, tmp_path):
    made = StandIns(Ansible(installed, tmp_path), "a", "b")
    for node in made.nodes.values():
        node.write("/proc/sys/net/ipv4/tcp_fastopen_key", "first\n")
    made.site({**job(), **FILES}, "--check").succeeded()
    return made


def test_only_the_approved_change_is_made_and_a_second_run_resumes(nodes, tmp_path):
    written = (tmp_path / "plan.json").read_text()
    assert ("marked" in written, FIVE.to_json() in json.loads(written)["nodes"]["a"]["changes"]) == (False, True)
    said = nodes.site({**job(), **APPROVED, "b": job(value=6)}).failed().output
    assert "    approved, but not planned now: vm.swappiness: 60 → 5\n" in said
    assert "    planned now, but not approved: vm.swappiness: 60 → 6\n" in said
    assert "perhaps in a hidden value" in nodes.site({**job("marked anew"), **APPROVED}).failed().output
    assert nodes.swappiness() == {"a": 60, "b": 60}
    nodes.site({**job(), **APPROVED}, "--limit=a").succeeded()
    assert nodes.site({**job(), **APPROVED}).succeeded().changed == 1
    assert (nodes.swappiness(), (tmp_path / "plan.json").read_text()) == ({"a": 5, "b": 5}, written)


@pytest.mark.slow
def test_a_node_that_changes_between_the_plan_and_its_batch_is_refused(nodes, tmp_path):
    edit = {"copy": {"dest": str(nodes["b"].at("/proc/sys/vm/swappiness")), "content": "30\n"}}
    on_controller = {
        "delegate_to": "localhost",
        "vars": {"ansible_python_interpreter": "{{ ansible_playbook_python }}"},
    }
    (tmp_path / "gate.yml").write_text(json.dumps([{**edit, **on_controller}]))
    said = nodes.site({**job(), **APPROVED, "kubenode_gate": str(tmp_path / "gate.yml")}).failed().said
    assert ("is not what was approved" in said, nodes.swappiness()) == (True, {"a": 5, "b": 30})


@pytest.mark.parametrize(
    ("approved", "now", "fingerprint", "says"),
    [
        pytest.param([FIVE], [FIVE._replace(why="of another pod")], "same", "", id="another reason"),
        pytest.param([FIVE], [], "same", "", id="made already"),
        pytest.param([FIVE], [], "other", "approved, but not planned now", id="no longer wanted"),
        pytest.param([SIX], [FIVE], "same", "planned now, but not approved", id="an edited file"),
        pytest.param(None, [FIVE], "same", "planned now, but not approved", id="a new host"),
        pytest.param(None, [], "same", "", id="a new host with nothing to do"),
    ],
)
def test_what_counts_as_the_approved_change(approved, now, fingerprint, says):
    entry = None if approved is None else Approved(approved, {}, "same", Safeguards())
    found = approval.of_change(entry, HostPlan(Answer(bool(now), now, fingerprint=fingerprint)))
    assert (says in found, bool(found)) == (True, bool(says))


@pytest.mark.slow
def test_a_plan_binds_its_safeguards_also_where_only_a_group_outside_the_limit_names_it(installed, tmp_path):
    nodes = StandIns(Ansible(installed, tmp_path), "a", "b", "c")
    (tmp_path / "outer.yml").write_text(f"- import_tasks: {nodes.gate()}")
    careful = swappiness(5, kubenode_serial=1, kubenode_gate=str(tmp_path / "outer.yml"), kubenode_soak=1)
    nodes.site({**careful, "kubenode_plan_file": "plan.json"}, "--check").succeeded()
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/pool.yml").write_text("kubenode_approved_plan: plan.json")
    (tmp_path / "gate.yml").write_text("[]")
    careless = swappiness(
        5, kubenode_serial="100%", kubelet_allow_pod_loss=True, b={"kubenode_gate": careful["kubenode_gate"]}
    )
    said = nodes.site(careless, "--limit=a,b", pool=["c"]).failed().output
    for words in ("kubenode_gate is no longer set", "kubenode_soak was 1", "pod_loss was false", "would have 2 hosts"):
        assert words in said
    assert "kubenode_gate has other tasks" in said
    said = nodes.site({**careful, "a": {"kubenode_approved_plan": "other.json"}}, pool=["c"]).failed().output
    assert "holds for the whole run, but it is 'other.json' for a; 'plan.json' for c." in said
    assert set(nodes.swappiness().values()) == {60}


@pytest.mark.slow
def test_an_approved_rollback_goes_on_after_a_part_of_it(nodes):
    nodes.site({**job(), **FILES}).succeeded()
    nodes.rollback(FILES, "--check").succeeded()
    nodes.rollback(APPROVED, "--limit=a").succeeded()
    nodes.rollback(APPROVED).succeeded()
    assert nodes.swappiness() == {"a": 60, "b": 60}


def test_a_measurement_is_no_difference(machine):
    def planned(mebibytes_less, in_use):
        machine.write("/proc/meminfo", f"MemTotal: {2**22 - 1024 * mebibytes_less} kB\nMemAvailable: 1048576 kB\n")
        machine.write("/sys/fs/cgroup/kubelet/memory.stat", f"anon {in_use * 2**20}\nfile_mapped 0\n")
        made = planning.plan(machine, planning.node_spec({**given, "kubelet_allow_pod_loss": True}))
        return made.changes(), review.digest(Root(str(machine.path)), made)

    given = {"kubelet_config_extra_args": {"kubeReserved": {"memory": "500Mi"}}, "swap_size": "1%"}
    given.update(swap_backend="zram", swap_encrypt=False)
    machine.write("/etc/kubernetes/kubelet.conf", "")
    machine.start_kubelet(command=layout.find(Root(str(machine.path))).command(Root(str(machine.path))), age=-1)
    machine.write("/proc/100/cgroup", "0::/kubelet\n")
    (approved, digest), (now, digest_now) = planned(0, 98), planned(60, 103)
    differing = {each.what for each in set(approved) ^ set(now)}
    assert differing == {"allocatable memory", "memory of the kubelet and the runtime", "swap"}
    from_the_file = Approved([Change.from_json(each.to_json()) for each in approved], {}, "", Safeguards())
    assert approval.of_change(from_the_file, HostPlan(Answer(True, now))) == ""
    assert digest == digest_now


CAREFUL = Safeguards(
    ["1", "2"],
    "",
    60,
    {"kubenode_gate": "1"},
    "needed",
    has_verify_kubeconfig=True,
    has_kubeconfig=True,
    is_control_plane=True,
)


@pytest.mark.parametrize(
    ("now", "says"),
    [
        pytest.param({}, "", id="the same"),
        pytest.param({"serial": ["1"], "soak": 90, "drain": "always"}, "", id="more care"),
        pytest.param({"serial": ["1", "3"]}, "its batch would have 3 hosts", id="larger batches"),
        pytest.param({"task_files": {"kubenode_gate": "2"}}, "kubenode_gate has other tasks", id="another gate"),
        pytest.param({"soak": 59}, "kubenode_soak was 60, and is 59", id="a shorter soak"),
        pytest.param({"drain": None}, "kubenode_drain was needed, and is unset", id="fewer drains"),
        pytest.param({"verifies_pod": False}, "kubelet_verify_pod was true", id="no test pod"),
        pytest.param({"may_reboot": True}, "kubenode_reboot was never", id="reboots"),
        pytest.param({"has_verify_kubeconfig": False}, "kubelet_verify_kubeconfig is no longer", id="no /configz"),
        pytest.param({"is_control_plane": False}, "no longer counts as a control plane", id="another group"),
        pytest.param({"has_kubeconfig": False}, "kubenode_kubeconfig is no longer", id="no Lease"),
    ],
)
def test_a_run_that_resumes_may_take_more_care_than_was_approved_and_never_less(now, says):
    approved = Approval({host: Approved([FIVE], {}, "", CAREFUL) for host in "abcde"}, 2, 0)
    plan = HostPlan(Answer(True, [FIVE], disruption=Disruption.TUNING), safeguards=CAREFUL._replace(**now))
    found = "".join(
        approval.differences(approved, {"a": HostPlan(Answer()), **dict.fromkeys("bcde", plan)}, 0, 0).values()
    )
    assert says in found
    assert bool(found) == bool(says)


def test_a_run_may_not_span_zones_that_were_kept_apart_or_allow_more_nodes_to_be_down():
    both = CAREFUL._replace(serial=["2"])
    approved = Approval({host: Approved([FIVE], {}, "", both._replace(zone=host)) for host in "ab"}, 1, 0)
    plans = dict.fromkeys("ab", HostPlan(Answer(True, [FIVE], disruption=Disruption.TUNING), safeguards=both))
    said = approval.differences(approved, plans, 0, 1)["a"]
    assert "its batch would have 2 hosts" in said
    assert "kubenode_max_down was at most 0, and is 1" in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plan_is_the_same_however_an_editor_has_saved_it(tmp_path, encoding):
    text = plan_file.text({"é": HostPlan(Answer(True, [FIVE], fingerprint="s"))}, Schedule(), {})
    (tmp_path / "plan.json").write_text(text, encoding=encoding, newline="\r\n")
    assert plan_file.read(tmp_path / "plan.json").nodes == {"é": ([FIVE], {}, "s", Safeguards([]))}


@pytest.mark.parametrize(
    ("text", "says"), [("# Plan", "no plan in JSON"), ("[]", "no plan in JSON"), ('{"format": 2}', "a newer release")]
)
def test_a_file_that_is_no_plan_is_refused(tmp_path, text, says):
    (tmp_path / "plan.json").write_text(text)
    with pytest.raises(ProvisionError, match=says):
        plan_file.read(tmp_path / "plan.json")


def test_a_guess_at_a_secret_cannot_be_tested_without_the_nodes_key(tmp_path):
    def fingerprint(key):
        node = RootFolder(tmp_path / f"node-{key}")
        node.write("/etc/ssh/ssh_host_rsa_key", key)
        return review.fingerprint(Root(str(node.path)), planning.node_spec(job()))

    assert (fingerprint("one") != fingerprint("two"), fingerprint("")) == (True, "")
