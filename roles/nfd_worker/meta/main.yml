---
galaxy_info:
  author: The kubenode.provision project
  description: Install a Node Feature Discovery worker that watches features.d
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
