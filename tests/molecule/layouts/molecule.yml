---
# One node, laid out as each installer does it in turn.
provisioner:
  name: ansible
  env:
    KUBENODE_LAB_INTERMEDIATE_CA: "1"
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
