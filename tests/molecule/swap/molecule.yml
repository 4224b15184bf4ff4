---
# Each backend and file system, through a reboot, and each refusal that needs a real device.
scenario:
  test_sequence: [destroy, dependency, create, verify, destroy]
