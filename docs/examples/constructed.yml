---
# An inventory source that makes groups from cached facts. It must come after the source that lists the hosts.
plugin: ansible.builtin.constructed
groups:
  nvidia: >-
    node_features is defined and node_features is kubenode.provision.matches_rule(
      {'matchFeatures': [{'feature': 'pci.device', 'matchExpressions': ['vendor=10de']}]})
keyed_groups:
  - prefix: kernel
    key: node_features.labels['feature.node.kubernetes.io/kernel-version.major']
