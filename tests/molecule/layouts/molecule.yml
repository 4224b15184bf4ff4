---
# One node, laid out as each installer does it in turn.
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
