---
nfd_cluster_state: present
nfd_cluster_namespace: null
nfd_cluster_crds: null
nfd_cluster_registry: registry.k8s.io
nfd_cluster_image: nfd/node-feature-discovery:v0.19.0
nfd_cluster_image_pull_secrets: []
nfd_cluster_master_config: {}
nfd_cluster_scheduling_overrides: {}
nfd_cluster_prune: true
nfd_cluster_timeout: 300
