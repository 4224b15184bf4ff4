---
feature_files: {}  # noqa: var-naming[no-role-prefix]
feature_files_node_labels: false
feature_files_purge: false
feature_files_wait: false
feature_files_wait_timeout: 60
