---
# Two nodes with workloads: batches, a lost host, drains and image pulls. The tests use the newest ansible-core.
platforms:
  - name: node1
  - name: node2
verifier:
  name: testinfra
  env:
    KUBENODE_ANSIBLE_BIN: ${MOLECULE_SCENARIO_DIRECTORY}/../../../.venv-2.22/bin
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
