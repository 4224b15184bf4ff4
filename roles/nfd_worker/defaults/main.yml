---
nfd_worker_publish: node
nfd_worker_config: {}
nfd_worker_rules: []
nfd_worker_state: present
