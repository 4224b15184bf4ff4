---
nfd_worker_publish: node
nfd_worker_namespace: null
nfd_worker_removal_grace: {}
nfd_worker_cleanup_on_exit: false
nfd_worker_label_policy: {}
nfd_worker_metrics_file: null
nfd_worker_metrics_port: 0
nfd_worker_metrics_address: 127.0.0.1
nfd_worker_config: {}
nfd_worker_rules: []
nfd_worker_state: present
