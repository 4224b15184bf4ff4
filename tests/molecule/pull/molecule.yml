---
# A node that provisions itself with ansible-pull.
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
