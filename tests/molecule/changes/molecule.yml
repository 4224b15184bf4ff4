---
# A node's life: bad input, failed and interrupted changes, each order of roles, and removal.
# The tests run the playbooks themselves, and start from a node that no playbook has touched.
scenario:
  test_sequence:
    - destroy
    - dependency
    - create
    - verify
    - destroy
