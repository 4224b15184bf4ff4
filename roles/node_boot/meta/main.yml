---
galaxy_info:
  author: The kubenode.provision project
  description: Set kernel arguments, which are tried for a single boot first
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
