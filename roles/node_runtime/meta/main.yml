---
galaxy_info:
  author: The kubenode.provision project
  description: Set any setting of containerd, such as a runtime handler
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
