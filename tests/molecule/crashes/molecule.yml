---
# A transaction that is cut short at its steps.
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
