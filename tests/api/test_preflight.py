"""How the checks before a change reach their verdict. The scenario `mistakes` tries each check on a real kubelet."""

import pytest

from lab import planning
from lab.root_folder import KUBELET
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import CommandError, ProvisionError
from plugins.module_utils.kubelet.drop_in import OWN_FOLDER

MISSING_FILE = "resolvConf: /etc/pods.conf"


def test_every_problem_is_named_at_once(make_plan):
    with pytest.raises(ProvisionError, match=r"(?s)kubeReserved.memory is 1GB.*evictionHard has free.*no file on this"):
        make_plan(f"{{{MISSING_FILE}, kubeReserved: {{memory: 1GB}}, evictionHard: {{free: 1Gi}}}}")


def test_a_file_that_is_missing_before_the_node_joins_is_only_a_warning(machine, make_plan):
    machine.stop_kubelet()
    machine.at("/etc/kubernetes/kubelet.conf").unlink()
    assert "no file on this node" in " ".join(make_plan(MISSING_FILE).warnings)


def test_a_node_may_be_cut_off_on_purpose(make_plan):
    with pytest.raises(ProvisionError, match="If you mean that, set kubelet_verify_pod to false"):
        make_plan("enableServer: false")
    assert "would stop working" in " ".join(make_plan("enableServer: false", kubelet_verify_pod=False).warnings)


def test_a_field_that_the_kubelet_runs_with_already_is_not_judged_again(machine, make_plan):
    machine.set_kubelet_config(enableServer=False)
    machine.start_kubelet(pid=101, command=[*KUBELET, "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"])
    assert make_plan("{enableServer: false, maxPods: 60}").warnings == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("registerWithTaints: [{key: a, effect: NoSchedule}]", "counts only when a node registers"),
        ("iptablesDropBit: 3", "does nothing any more"),
        ("podCIDR: 10.1.0.0/24", "does nothing in a cluster"),
        ("maxPods: 0", "takes to mean its default"),
        ("shutdownGracePeriod: 30s", "needs systemd-logind"),
        ("memoryThrottlingFactor: 0.8", "without the feature gate MemoryQoS"),
    ],
)
def test_a_setting_with_no_effect_gets_a_warning(make_plan, fields, words):
    assert words in " ".join(make_plan(fields).warnings)


@pytest.mark.parametrize("fields", ["evictionHard: {}", "featureGates: {}", "registerNode: false"])
def test_a_setting_that_a_restart_would_not_bring_into_effect_gets_none(make_plan, fields):
    assert make_plan(fields).disruption is Disruption.NONE


def vetted(machine, verdicts):
    """Plan a secret setting on a kubelet that says these things in turn."""
    others = planning.runner()

    def run(*command):
        if "--exit-on-lock-contention" in command:
            raise CommandError("It failed.", verdicts.pop(0))
        return others(*command)

    wanted = {"kubelet_config_extra_args": {"staticPodURLHeader": {"Authorization": ["hunter2"]}}}
    return planning.plan(machine, planning.node_spec(wanted), run)


def test_the_kubelets_verdict_is_quoted_without_secrets_and_leaves_no_file(machine):
    with pytest.raises(ProvisionError, match=r"It says: a bad header \(hidden\)\. Fix"):
        vetted(machine, ["Error: a bad header hunter2", "no lock file specified"])
    assert (list(machine.at("/run").iterdir()), machine.at(OWN_FOLDER).exists()) == ([], False)


def test_a_kubelet_that_fails_on_any_config_is_no_reason_to_refuse_this_one(machine):
    made = vetted(machine, ["unshare: Operation not permitted"] * 2)
    assert "cannot vet this config beforehand: unshare: Operation not permitted" in " ".join(made.warnings)
