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
    - verify tests/test_settings.py
    - side_effect
    - verify
    - destroy
