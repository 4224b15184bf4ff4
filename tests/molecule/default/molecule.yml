---
# The README's job on one node, verified before and after a reboot.
provisioner:
  name: ansible
  inventory:
    links:
      group_vars: group_vars
scenario:
  test_sequence:
    - destroy
    - dependency
    - syntax
    - create
    - converge
    - idempotence
    - verify tests/settings  # Molecule finds no test if it is given a file.
    - side_effect
    - verify
    - destroy
