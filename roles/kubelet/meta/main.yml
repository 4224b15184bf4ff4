---
galaxy_info:
  author: The kubenode.provision project
  description: Set kubelet options, verify the restart and undo it on failure
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
