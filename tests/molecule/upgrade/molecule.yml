---
# A node that the first release set up, under today's playbooks.
provisioner:
  name: ansible
  env:
    KUBENODE_LAB_SYSTEM: ${KUBENODE_LAB_SYSTEM:-debian12}
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
