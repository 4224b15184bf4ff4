---
# Kubespray's own kubelet tasks, in turn with site. `make kubespray` names the checkout.
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
