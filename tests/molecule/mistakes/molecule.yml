---
# Kubelet settings that people get wrong, settings that they get right, and a node that is broken already.
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
