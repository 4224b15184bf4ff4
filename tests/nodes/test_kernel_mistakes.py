"""Each mistake is refused or undone, or the node runs an ordinary pod with DNS before and after a reboot."""

from pathlib import Path

import pytest
import yaml

from lab.main_job import NO_POD
from lab.support import wait_for
from lab.systems import Need

MISTAKES = yaml.safe_load(Path(__file__).with_name("kernel_mistakes.yml").read_text())
FILE = "/etc/sysctl.d/zz-kubenode-tuning.conf"
RESERVED = "net.ipv4.ip_local_reserved_ports"


def wanted(row):
    return {f"node_tuning_{name}": value for name, value in row["set"].items()}


def rows(outcome):
    return [
        pytest.param(
            row,
            id=next(iter(list(row["set"].values())[-1])),
            marks=pytest.mark.lab(needs=[Need(name) for name in row.get("needs", [])]),
        )
        for row in MISTAKES[outcome]
    ]


@pytest.mark.ci_sample(6)
@pytest.mark.shares_a_node
@pytest.mark.parametrize("row", rows("refused"))
def test_a_mistake_that_can_be_known_is_refused_before_any_change(direct, node, row):
    before = node.files()
    assert row["says"] in direct.fail(wanted(row))
    assert node.files() == before
    assert "kubenode" not in node.run("ls /var/lib")


@pytest.mark.ci_sample(1)
@pytest.mark.shares_a_node
@pytest.mark.parametrize("row", rows("undone"))
def test_a_mistake_that_shows_once_it_is_live_is_undone(direct, lab, node, row):
    before = node.files(), node.sysctls(*row["set"]["sysctls"])
    error = direct.fail(wanted(row))
    assert row["says"] in error
    assert error.endswith("The change was undone.")
    assert (node.files(), node.sysctls(*row["set"]["sysctls"])) == before
    lab.assert_serves(node)


@pytest.mark.ci_sample(1)
@pytest.mark.parametrize("row", rows("kept"))
def test_with_a_harmless_mistake_the_node_serves_before_and_after_a_reboot(direct, lab, node, row):
    assert "the Service address, DNS." in direct.keep(wanted(row))["proven"][0]
    lab.assert_serves(node)
    node.reboot()
    lab.assert_serves(node)
    assert direct.keep(wanted(row))["changed"] is False


def test_a_node_comes_back_from_a_value_that_no_check_knows_and_that_panics_the_kernel(direct, lab, node):
    before = node.sysctls("vm.min_free_kbytes")
    harm = direct.command({"node_tuning_sysctls": {"vm.min_free_kbytes": 2097152}}, "unchecked")
    node.reboot(f"systemd-run --quiet {harm}")
    assert "Kernel panic" in (lab.folder / "node1.log").read_text(errors="replace")
    assert node.sysctls("vm.min_free_kbytes") == before
    assert node.history()[-1]["outcome"] == "undone"
    lab.assert_serves(node)


@pytest.mark.parametrize(
    ("values", "says"),
    [
        pytest.param({RESERVED: "30000-65535"}, "The host cannot open a new connection", id="no free port"),
        pytest.param({"kernel.threads-max": 20}, "The change was undone.", id="no new process"),
    ],
)
def test_the_proof_undoes_what_gets_past_the_checks(direct, lab, node, values, says):
    before = node.sysctls(*values)
    assert says in direct.fail({"node_tuning_sysctls": values}, "unchecked")
    assert node.sysctls(*values) == before
    lab.assert_serves(node)


@pytest.mark.parametrize("reboots", [False, True], ids=["at once", "after a boot"])
def test_a_sysctl_that_has_cut_the_node_off_can_be_taken_out_along_with_other_changes(play, lab, node, reboots):
    node.write(FILE, f"# Without this file: \n{RESERVED} = 30000-65535\n")
    node.run(f"sysctl --load {FILE}")
    if reboots:
        boot = node.boot_id()
        node.run("systemctl reboot --no-block; true")
        wait_for("the boot", lambda: node.boot_id() not in (None, boot), interval=2)
    outcome = play({**NO_POD, "kubelet_config_extra_args": {"maxPods": 90}, "nfd_worker_state": "absent"}).succeeded()
    assert node.sysctls(RESERVED) == {RESERVED: ""}, outcome
    assert node.configz()["maxPods"] == 90
    lab.assert_serves(node)
