"""The public modules, through ansible-playbook and the installed tarball."""

import json
import os
import subprocess
import zipfile

import pytest

from lab.control_plane import kubeconfig
from lab.pki import Authority
from lab.worker import PYTHON


@pytest.mark.portable
def test_feature_file_writes_yamls_values_as_meant_or_says_to_quote_them(run_tasks, tmp_path):
    def task(name, arguments, extra=""):
        call = f"kubenode.provision.feature_file: {{directory: {tmp_path}/d, {arguments}}}"
        return f"- {call}\n  register: {name}\n  {extra}\n"

    good = 'name: a, labels: {bool: true, int: 8, text: "1.10", day: 2030-01-31}, expires: 2999-01-01T00:00:00Z'
    results = run_tasks(
        task("checked", good, "check_mode: true")
        + task("first", good)
        + task("second", good)
        + task("unquoted", "name: b, labels: {version: 1.10}")
        + task("made", "name: c, labels: {c: c}")
        + task("removed", "name: c, state: absent"),
        "--diff",
    )
    text = (tmp_path / "d/a").read_text()
    assert text.splitlines()[1:] == [
        "# +expiry-time=2999-01-01T00:00:00Z",
        "bool=true",
        "day=2030-01-31",
        "int=8",
        "text=1.10",
    ]
    assert [name for name, result in results.items() if result["changed"]] == ["checked", "first", "made", "removed"]
    assert results["checked"]["diff"][0]["after"] == text
    assert results["unquoted"]["msg"].startswith("here: Label file 'b': YAML read the value of the label version")
    assert results["unquoted"]["msg"].endswith('Quote it, as in "1.10". Nothing was changed.')
    assert os.listdir(tmp_path / "d") == ["a"]


def test_facts_come_from_the_code_in_the_archive(run_tasks, machine, tmp_path):
    machine.set_swap("/swap")
    machine.set_kubelet_config(memorySwap={"swapBehavior": "LimitedSwap"}, staticPodURLHeader={"a": ["hunter2"]})
    machine.write("/usr/bin/kubelet", "#!/bin/sh\necho Kubernetes v1.33.4").chmod(0o755)
    machine.write("/etc/kubernetes/n.pem", Authority(tmp_path).issue("system:node:n1", "system:nodes").decode())
    entries = kubeconfig({}, {"client-certificate": "n.pem"})
    machine.write("/etc/kubernetes/kubelet.conf", json.dumps(entries))
    (machine.features_dir / "a").write_text("a=1\n# +no-label\nb={{ 7 * 7 }}")
    (tmp_path / "empty").mkdir()
    results = run_tasks(f"""
- kubenode.provision.nfd_worker_archive: {{dest: {tmp_path}/bin/worker}}
  register: built
- kubenode.provision.nfd_worker_archive: {{dest: {tmp_path}/bin/worker}}
  register: built_again
- kubenode.provision.node_features: {{root: {machine.path}}}
  register: features
- kubenode.provision.kubelet_facts: {{root: {machine.path}}}
  register: kubelet_result
- kubenode.provision.kubelet_facts: {{root: {tmp_path}/empty}}
  register: no_kubelet
""")
    assert (results["built"]["changed"], results["built_again"]["changed"]) == (True, False)
    assert os.access(tmp_path / "bin/worker", os.X_OK)
    assert b"Permission is hereby granted" in zipfile.ZipFile(tmp_path / "bin/worker").read("yaml/LICENSE")
    printed = subprocess.check_output([*PYTHON, tmp_path / "bin/worker", "labels", "--root", machine.path])
    features = results["features"]["ansible_facts"]["node_features"]
    assert features["labels"] == json.loads(printed)
    assert features["labels"]["feature.node.kubernetes.io/memory-swap.behavior"] == "LimitedSwap"
    assert features["features"]["attributes"]["local.feature"]["elements"] == {"a": "1", "b": "{{ 7 * 7 }}"}
    assert features["features"]["attributes"]["system.name"]["elements"] == {"nodename": "n1"}
    assert results["kubelet_result"]["ansible_facts"]["kubelet"] == {
        "layout": "kubeadm",
        "version": "1.33.4",
        "node_name": "n1",
        "config": {
            "kind": "KubeletConfiguration",
            "memorySwap": {"swapBehavior": "LimitedSwap"},
            "staticPodURLHeader": "(hidden)",
        },
        "pulls": {
            "at_once": 1,
            "limited_by": "slots",
            "slots": 1,
            "per_second": 5,
            "burst": 10,
            **dict.fromkeys(("runtime", "downloads", "downloads_are_shared")),
        },
        "history": [],
    }
    assert results["no_kubelet"]["ansible_facts"]["kubelet"] == {
        "layout": None,
        "version": None,
        "node_name": None,
        "config": {},
        "pulls": None,
        "history": [],
    }
