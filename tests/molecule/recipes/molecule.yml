---
# The recipes of the manual, read from their page, one on top of the other.
provisioner:
  name: ansible
  env:
    KUBENODE_LAB_SYSTEM: ${KUBENODE_LAB_SYSTEM:-debian13-containerd2}
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
