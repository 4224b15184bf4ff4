---
# Image pulls, reservations and the kernel's settings, on containerd 2.
provisioner:
  name: ansible
  env:
    KUBENODE_LAB_SYSTEM: ${KUBENODE_LAB_SYSTEM:-debian13-containerd2}
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
