---
# A node that the first release set up, under today's playbooks.
# It has the oldest system, ansible-core and kubelet that the lab has.
provisioner:
  name: ansible
  env:
    KUBENODE_LAB_SYSTEM: ${KUBENODE_LAB_SYSTEM:-debian12}
    KUBENODE_LAB_KUBELET: ${KUBENODE_LAB_KUBELET:-1.30.3}
verifier:
  name: testinfra
  env:
    KUBENODE_ANSIBLE_BIN: ${MOLECULE_SCENARIO_DIRECTORY}/../../../.venv-2.18/bin
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
