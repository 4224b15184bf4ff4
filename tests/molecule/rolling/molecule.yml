---
# Two nodes with workloads: batches, a lost host and drains. The tests use the newest ansible-core.
platforms:
  - name: node1
  - name: node2
provisioner:
  name: ansible
  env:
    KUBENODE_LAB_SYSTEM: ${KUBENODE_LAB_SYSTEM:-debian12}
verifier:
  name: testinfra
  env:
    KUBENODE_ANSIBLE_BIN: ${MOLECULE_SCENARIO_DIRECTORY}/../../../.venv-2.22/bin
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
