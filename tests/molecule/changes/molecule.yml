---
# A node's life: bad input, failed and interrupted changes, each order of roles, and removal.
# The tests run the playbooks themselves, and start from a node that no playbook has touched.
# They use the oldest ansible-core and kubelet that we support, and the other scenarios the newest.
provisioner:
  name: ansible
  env:
    KUBENODE_LAB_KUBELET: ${KUBENODE_LAB_KUBELET:-1.30.3}
verifier:
  name: testinfra
  env:
    KUBENODE_ANSIBLE_BIN: ${MOLECULE_SCENARIO_DIRECTORY}/../../../.venv-2.18/bin
scenario:
  test_sequence:
    - destroy
    - dependency
    - create
    - verify
    - destroy
