---
# A node that the first release set up, under today's playbooks.
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
