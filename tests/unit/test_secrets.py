"""A marked value goes into every variable, and is then searched for everywhere."""

import json
import re
import stat
import sys

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from lab import planning
from lab.collection import SITE, Ansible
from lab.stand_ins import StandIns
from plugins.module_utils.engine import history
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import STATE_DIR, Root
from plugins.module_utils.host.secrets import STORE
from plugins.module_utils.nfd.worker.output.journal import Journal
from plugins.module_utils.run import facts, steps
from plugins.module_utils.run.catalog import NodeSpec
from plugins.module_utils.run.machine import Machine
from plugins.plugin_utils.cluster import manifests
from plugins.plugin_utils.inputs.argument_specs import VARIABLES
from plugins.plugin_utils.inputs.request import ROLES, Request
from plugins.plugin_utils.inputs.variables import Variables
from plugins.plugin_utils.rollout import batches

MARK = "marked"
KEY = "net.ipv4.tcp_fastopen_key"
KEY_FILE = "/proc/sys/net/ipv4/tcp_fastopen_key"
LOGIN = {"password": MARK}
MISSHAPEN = [
    LOGIN,
    [LOGIN],
    [[MARK]],
    {"a": LOGIN},
    {"a": [LOGIN]},
    {"a.b": {"url": LOGIN}},
    {"a": {"labels": [LOGIN]}},
]
NESTED = [
    {"kubelet_config_extra_args": {"maxPods": LOGIN, "staticPodURLHeader": [MARK], "evictionHard": {"a": LOGIN}}},
    {"image_pulls_mirrors": [{"prefix": "a", "mirrors": [{"header": {"Authorization": MARK}}]}]},
    {"image_pulls_mirrors": {"a.b": [{"url": "https://a.b", "header": {"Authorization": {"a": MARK}}}]}},
    {"image_pulls_logins": {"a.b": {"username": MARK, "password": [MARK]}}},
    {"image_pulls_logins": {"a.b": f"user:{MARK}"}},
    {"image_pulls_mirrors": {"a.b": f"https://user:{MARK}@a.b"}},
    {"node_tuning_sysctls": {KEY: f"{MARK}\n1"}},
    {"nfd_worker_config": {"core": {"sleepInterval": LOGIN}}},
    {"nfd_worker_rules": [{"name": "a", "labels": {"a": LOGIN}, "matchFeatures": LOGIN}]},
    {"feature_files": {"a": {"labels": {"a": LOGIN}, "expires": LOGIN}}},
]


def refusals(machine, given):
    variables = Variables(given.get)
    for read in (
        lambda: [variables[name] for name in given],
        lambda: batches.parse_serial(variables["kubenode_serial"]),
        lambda: manifests.deployment(variables, False),
        lambda: Request(variables, ROLES),
        lambda: planning.plan(machine, planning.node_spec(given)),
    ):
        try:
            read()
        except ProvisionError as error:
            yield str(error)


@pytest.mark.parametrize("name", sorted(VARIABLES.keys() - {"kubenode_hosts"}))
def test_no_refusal_prints_a_mapping_or_a_list(machine, name):
    said = [each for value in MISSHAPEN for each in refusals(machine, {name: value})]
    assert said
    assert [each for each in said if re.search(rf"[{{\[].*{MARK}", each)] == []


@pytest.mark.parametrize("given", NESTED, ids=lambda given: next(iter(given)))
def test_nor_one_that_is_deep_in_a_variable(machine, given):
    said = list(refusals(machine, given))
    assert any(next(iter(given)).partition("_")[0] in each.lower() or "Label file" in each for each in said)
    assert [each for each in said if MARK in each] == []


def encrypted(variables):
    return VaultLib([("default", VaultSecret(b"password"))]).encrypt(yaml.safe_dump(variables))


class Vaulted:
    """A node whose variables are all in an encrypted file."""

    def __init__(self, installed, folder):
        self.fleet = StandIns(Ansible(installed, folder), "a")
        self.node, self._folder = self.fleet["a"], folder
        (folder / "password").write_text("password")
        (folder / "group_vars").mkdir()

    def run(self, playbook, variables, *options):
        """Run a playbook with vaulted variables, and return all that a person could then read.

        The node's own files are left out.
        """
        (self._folder / "group_vars/all.yml").write_bytes(encrypted(variables))
        inventory = self.fleet.inventory({"kubenode_plan_file": "plan.md"})
        playbook = f"kubenode.provision.{playbook}" if isinstance(playbook, str) else playbook
        self.outcome = self.fleet.ansible.run(playbook, inventory, "--vault-id=password", "-vvv", "--diff", *options)
        files = [*self._folder.glob("plan.md"), *self._folder.glob("kubenode-audit/*"), self.fleet.log]
        return "\n".join([self.outcome.output, *(file.read_text() for file in files)])

    def files_with(self, text):
        """Name the files that hold this text, among the history and those that others than root may read."""
        files = [path for folder in ("etc", "var") for path in self.node.at(f"/{folder}").rglob("*") if path.is_file()]
        shown = [path for path in files if path.stat().st_mode & stat.S_IROTH or path.name == history.STORE.name]
        return sorted(path.name for path in shown if text.encode() in path.read_bytes())


@pytest.fixture
def vaulted(installed, tmp_path):
    return Vaulted(installed, tmp_path)


def lines_with_mark(text):
    return [line[max(line.lower().index(MARK) - 200, 0) :][:400] for line in text.splitlines() if MARK in line.lower()]


def well_formed(word):
    """Return valid variables that have `word` in every value that may be secret.

    Only the values of labels are public.
    """
    return {
        "node_tuning_sysctls": {KEY: f"{word}-key", "kernel.core_pattern": f"|/bin/send  --token {word}-core"},
        "kubelet_config_extra_args": {
            "providerID": f"{word}-provider",
            "staticPodURL": f"https://example.com/{word}-url",
            "staticPodURLHeader": {"Authorization": [f"{word}-header"]},
            "logging": {"vmodule": [{"filePattern": f"{word}-pattern", "verbosity": 1}]},
        },
        "nfd_worker_config": {"core": {"labelWhiteList": f"{word}-white-list|."}},
        "nfd_worker_rules": [{"name": f"{word}-rule", "vars": {"a": f"{word}-variable"}}],
        "nfd_worker_removal_grace": {"*": 1},
        "feature_files": {"rack": {"labels": {"example.com/rack": f"public-{word[-1]}"}}},
    }


@pytest.mark.portable
def test_a_vaulted_value_shows_nowhere_when_it_is_set_changed_or_removed(vaulted):
    vaulted.node.write(KEY_FILE, f"{MARK}-by-the-kernel\n")
    vaulted.node.write("/proc/sys/kernel/core_pattern", "core\n")
    unrelated = {"database_password": "unrelated", "log_levels": ["advice", "warning", "critical"]}
    for playbook, given, says in [
        ("site", well_formed(f"{MARK}1"), "kernel.core_pattern: core → (hidden)"),
        ("audit", well_formed(f"{MARK}2"), "kubelet providerID: (hidden) → (hidden)"),
        ("site", well_formed(f"{MARK}2"), f"{KEY}: (hidden) → (hidden)"),
        ("site", {"nfd_worker_state": "absent", "feature_files_purge": True}, "kernel.core_pattern: (hidden) → core"),
    ]:
        shown = vaulted.run(playbook, {**given, **unrelated})
        assert (lines_with_mark(shown), vaulted.files_with(MARK)) == ([], [])
        assert says in shown, vaulted.outcome
        if "feature_files" in given and playbook == "site":
            label = given["feature_files"]["rack"]["labels"]["example.com/rack"]
            assert (vaulted.files_with(label), f"→ {label}" in shown) == (["rack"], False)
            assert "unrelated" not in vaulted.node.at(f"{STATE_DIR}/{STORE.name}").read_text()
            assert MARK not in json.dumps(facts.gather(Root(str(vaulted.node.path)), planning.runner()))
    assert not vaulted.node.at(f"{STATE_DIR}/{STORE.name}").exists()


@pytest.mark.portable
def test_a_value_is_secret_by_its_origin_whatever_way_it_takes(installed, tmp_path):
    fleet = StandIns(Ansible(installed, tmp_path), "node1", "node10")
    routes = {
        "included": "{{ of_included_file }}",
        "of_another_host": "{{ hostvars[groups.every[1]].of_that_host }}",
        "filtered": "{{ by_way_of_another }}",
        "public": "{{ name_in_both_hosts | upper }}",
    }
    files = {
        "included.yml": encrypted({"of_included_file": f"{MARK}-included"}),
        "host_vars/node10.yml": encrypted({"of_that_host": f"{MARK}-elsewhere", "name_in_both_hosts": "other"}),
        "host_vars/node1.yml": b"name_in_both_hosts: shown",
        "group_vars/every/vault.yml": encrypted({"backwards": f"{MARK}-filtered"[::-1]}),
        "group_vars/every/plain.yml": yaml.safe_dump(
            {
                "by_way_of_another": "{{ backwards | reverse }}",
                "node_tuning_sysctls__a": {f"kernel.{name}": value for name, value in routes.items()},
            }
        ).encode(),
        "more.yml": encrypted(
            {
                "all": {
                    "vars": {
                        "node_tuning_sysctls": {"kernel.in_inventory": f"{MARK}-inventory", "vm.swappiness": 5},
                        "nfd_worker_state": "absent",
                    }
                }
            }
        ),
        "password": b"password",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    for name in (*routes, "in_inventory"):
        fleet["node1"].write(f"/proc/sys/kernel/{name}", "first\n")
    including = {"hosts": "all", "gather_facts": False, "tasks": [{"include_vars": "included.yml"}]}
    playbook, options = (
        [including, {"import_playbook": SITE}],
        ("-i", "more.yml", "--vault-id=password", "--limit=node1"),
    )
    output = (
        fleet.ansible.run(playbook, fleet.inventory({"kubenode_plan_file": "plan.md"}), *options, "--diff")
        .succeeded()
        .output
    )
    assert fleet["node1"].at("/proc/sys/kernel/filtered").read_text() == f"{MARK}-filtered\n"
    assert lines_with_mark(output + (tmp_path / "plan.md").read_text()) == []
    assert MARK not in fleet["node1"].at(history.FILE).read_text()
    assert stat.S_IMODE(fleet["node1"].at("/etc/sysctl.d/zz-kubenode-tuning.conf").stat().st_mode) == 0o600
    # On the screen, ansible-core 2.22 hides the numbers and words of an encrypted file by itself.
    for row in ("vm.swappiness | 60 → 5", "kernel.public | first → SHOWN", ".conf | absent → written"):
        assert row in (tmp_path / "plan.md").read_text()


@pytest.mark.parametrize("playbook", ["site", "audit", "nfd_cluster"])
@pytest.mark.parametrize("shape", [str, lambda text: [text], lambda text: {"a": text}], ids=["text", "list", "mapping"])
def test_a_vaulted_value_that_is_refused_shows_nowhere(vaulted, playbook, shape):
    names = VARIABLES.keys() - {"kubenode_hosts", "kubenode_plan_file", "kubenode_audit_dir"}
    shown = vaulted.run(playbook, {name: shape(f"{MARK} {name}!") for name in names})
    assert (vaulted.outcome.code, lines_with_mark(shown)) == (2, [])


@pytest.mark.portable
def test_a_password_in_the_wrong_place_is_hidden_even_if_it_was_not_vaulted(vaulted):
    given = dict.fromkeys(
        ["image_pulls_mirrors", "image_pulls_logins", "feature_files", "nfd_worker_removal_grace"], LOGIN
    )
    outcome = vaulted.fleet.site(given, "-vvv")
    assert (outcome.code, lines_with_mark(outcome.output), "(hidden)" in outcome.output) == (2, [], True)


def test_a_key_is_hidden_even_if_it_was_not_vaulted(machine):
    machine.write(KEY_FILE, f"{MARK}-by-the-kernel\n")
    for value in (f"{MARK}-first", f"{MARK}-second"):
        planning.converge(machine, {"node_tuning_sysctls": {KEY: value}})
    recorded = machine.at(history.FILE).read_text()
    assert (MARK in recorded, recorded.count("(hidden)")) == (False, 4)
    assert stat.S_IMODE(machine.at("/etc/sysctl.d/zz-kubenode-tuning.conf").stat().st_mode) == 0o600


def test_a_second_run_changes_nothing_once_a_value_has_left_the_vault(machine):
    machine.write("/proc/sys/kernel/core_pattern", "core\n")
    given = {"node_tuning_sysctls": {"kernel.core_pattern": MARK}}
    changed = []
    for vaulted in ([MARK], [], []):
        options = Request(Variables(given.get, vaulted), ["node_tuning"]).module_options()
        node = Machine(Root(str(machine.path)), planning.runner(), sys.executable)
        changed.append(steps.change(NodeSpec.from_json(options["spec"]), node, {}, Disruption.DRAIN).changed)
    assert changed == [True, True, False]


def test_a_history_that_all_could_read_becomes_roots_alone(machine):
    given = {"feature_files": {"rack": {"labels": {"a": 1}}}}
    planning.converge(machine, given)
    machine.at(history.FILE).chmod(0o644)
    assert planning.lines(planning.converge(machine, given)) == [f"{history.FILE}: readable by all → root's alone"]
    assert (stat.S_IMODE(machine.at(history.FILE).stat().st_mode), len(history.load(Root(str(machine.path))))) == (
        0o600,
        2,
    )
    assert not planning.converge(machine, given).actions


def test_the_workers_journal_hides_what_a_later_run_has_recorded(tmp_path, capfd):
    journal = Journal(str(tmp_path))
    STORE.save(str(tmp_path), {"parts": {"feature_files": [MARK]}})
    journal.say(f"Published a={MARK}")
    assert capfd.readouterr().err == "Published a=(hidden)\n"
