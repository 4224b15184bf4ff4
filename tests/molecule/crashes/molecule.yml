---
# A transaction that is cut short at its steps.
provisioner:
  name: ansible
  env:
    KUBENODE_LAB_SYSTEM: ${KUBENODE_LAB_SYSTEM:-debian12}
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
