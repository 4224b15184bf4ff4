"""The page "Testing your inventory", from an installed collection."""

import os
import subprocess

import pytest

from lab.collection import TOOLS
from lab.support import CHECKOUT, run
from lab.systems import Need


def environment(accelerator):
    return {**os.environ, "PATH": f"{TOOLS}:{os.environ['PATH']}", "KUBENODE_LAB_ACCEL": accelerator}


@pytest.mark.long
@pytest.mark.parametrize(
    "accelerator",
    [
        pytest.param("uml", marks=pytest.mark.ci, id="on the fastest node"),
        pytest.param("", marks=pytest.mark.lab(needs=[Need.BOOT_LOADER]), id="on the node that it chooses"),
    ],
)
def test_the_script_tries_the_variables_of_the_groups_that_it_is_given(installed, tmp_path, accelerator):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/gpu.yml").write_text("kubelet_max_pods: 90")
    script = installed / "ansible_collections/kubenode/provision/scripts/try-inventory"
    output = subprocess.check_output(
        [script, "group_vars", "gpu"], cwd=tmp_path, env=environment(accelerator), text=True
    )
    assert "kubelet maxPods: unset → 90" in output
    assert (tmp_path / "kubenode-audit/audit.html").exists()


@pytest.mark.long
def test_the_molecule_scenario_passes():
    output = run("sh", "-c", "molecule test -s yours 2>&1", cwd=CHECKOUT, env=environment("uml"), input="")
    assert "Reboot the node" in output
