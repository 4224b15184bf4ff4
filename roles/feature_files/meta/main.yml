---
galaxy_info:
  author: The kubenode.provision project
  description: Write Node Feature Discovery label files
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
