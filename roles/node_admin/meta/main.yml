---
galaxy_info:
  author: The kubenode.provision project
  description: Set the labels and taints that only an administrator may set
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
