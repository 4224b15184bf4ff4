---
# A node's life: bad input, failed and interrupted changes, each order of roles, and removal.
# The tests run the playbooks themselves, and start from a node that no playbook has touched.
# They use the oldest ansible-core that we support, and the other scenario the newest.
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
