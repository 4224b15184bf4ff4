---
# Two nodes with workloads: batches, a lost host, drains and image pulls.
platforms:
  - name: node1
  - name: node2
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
