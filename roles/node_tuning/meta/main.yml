---
galaxy_info:
  author: The kubenode.provision project
  description: Set sysctls, kernel modules and huge pages, now and at each boot
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
