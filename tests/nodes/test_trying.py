"""The page "Testing your inventory", from an installed collection."""

import os
import subprocess

import pytest

from lab.collection import TOOLS


@pytest.mark.thorough
def test_the_script_tries_the_variables_of_the_groups_that_it_is_given(installed, tmp_path):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/gpu.yml").write_text("kubelet_max_pods: 90")
    script = installed / "ansible_collections/kubenode/provision/scripts/try-inventory"
    environment = {**os.environ, "PATH": f"{TOOLS}:{os.environ['PATH']}"}
    output = subprocess.check_output([script, "group_vars", "gpu"], cwd=tmp_path, env=environment, text=True)
    assert "kubelet maxPods: unset → 90" in output
    assert (tmp_path / "kubenode-audit/audit.html").exists()
