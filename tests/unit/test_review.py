"""A plan is written, approved and applied, on nodes that are folders."""

import json

import pytest

from lab import planning
from lab.collection import Ansible
from lab.root_folder import RootFolder
from lab.stand_ins import StandIns
from plugins.module_utils.engine.changes import Change
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.run import review
from plugins.module_utils.run.answer import Answer
from plugins.plugin_utils.rollout import plan_file
from plugins.plugin_utils.rollout.schedule import HostPlan, Schedule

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
    assert ("marked" in written, FIVE._asdict() in json.loads(written)["nodes"]["a"]["changes"]) == (False, True)
    said = nodes.site({**job(), **APPROVED, "b": job(value=6)}).failed().output
    assert "    approved, but not planned now: vm.swappiness: 60 → 5\n" in said
    assert "    planned now, but not approved: vm.swappiness: 60 → 6\n" in said
    assert "perhaps in a hidden value" in nodes.site({**job("marked anew"), **APPROVED}).failed().output
    assert nodes.swappiness() == {"a": 60, "b": 60}
    nodes.site({**job(), **APPROVED}, "--limit=a").succeeded()
    assert nodes.site({**job(), **APPROVED}).succeeded().changed == 1
    assert (nodes.swappiness(), (tmp_path / "plan.json").read_text()) == ({"a": 5, "b": 5}, written)


@pytest.mark.slow
def test_a_node_that_changes_between_the_plan_and_its_turn_is_refused(nodes, tmp_path):
    edit = {"copy": {"dest": str(nodes["b"].at("/proc/sys/vm/swappiness")), "content": "30\n"}}
    on_controller = {
        "delegate_to": "localhost",
        "vars": {"ansible_python_interpreter": "{{ ansible_playbook_python }}"},
    }
    (tmp_path / "gate.yml").write_text(json.dumps([{**edit, **on_controller}]))
    said = nodes.site({**job(), **APPROVED, "kubenode_gate": str(tmp_path / "gate.yml")}).failed().said
    assert ("is not what was approved" in said, nodes.swappiness()) == (True, {"a": 5, "b": 30})


@pytest.mark.parametrize(
    ("approved", "now", "seal", "says"),
    [
        pytest.param([FIVE], [FIVE._replace(why="of another pod")], "same", "", id="another reason"),
        pytest.param([FIVE], [], "same", "", id="made already"),
        pytest.param([FIVE], [], "other", "approved, but not planned now", id="no longer wanted"),
        pytest.param([SIX], [FIVE], "same", "planned now, but not approved", id="an edited file"),
        pytest.param(None, [FIVE], "same", "planned now, but not approved", id="a new host"),
        pytest.param(None, [], "same", "", id="a new host with nothing to do"),
    ],
)
def test_what_counts_as_the_approved_change(approved, now, seal, says):
    entry = None if approved is None else plan_file.Approved(approved, {}, "same")
    found = plan_file.difference(entry, HostPlan(Answer(bool(now), now, seal=seal)))
    assert (says in found, bool(found)) == (True, bool(says))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plan_is_the_same_however_an_editor_has_saved_it(tmp_path, encoding):
    text = plan_file.text({"é": HostPlan(Answer(True, [FIVE], seal="s"))}, Schedule(), {})
    (tmp_path / "plan.json").write_text(text, encoding=encoding, newline="\r\n")
    assert plan_file.read(tmp_path / "plan.json") == {"é": ([FIVE], {}, "s")}


@pytest.mark.parametrize(
    ("text", "says"), [("# Plan", "no plan in JSON"), ("[]", "no plan in JSON"), ('{"format": 2}', "a newer release")]
)
def test_a_file_that_is_no_plan_is_refused(tmp_path, text, says):
    (tmp_path / "plan.json").write_text(text)
    with pytest.raises(ProvisionError, match=says):
        plan_file.read(tmp_path / "plan.json")


def test_a_guess_at_a_secret_cannot_be_tested_without_the_nodes_key(tmp_path):
    def seal(key):
        node = RootFolder(tmp_path / f"node-{key}")
        node.write("/etc/ssh/ssh_host_rsa_key", key)
        return review.seal(Root(str(node.path)), planning.node_spec(job()))

    assert (seal("one") != seal("two"), seal("")) == (True, "")
