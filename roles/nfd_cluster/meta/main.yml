---
galaxy_info:
  author: The kubenode.provision project
  description: Deploy what the mode nodefeature needs in the cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
