---
galaxy_info:
  author: The kubenode.provision project
  description: Make image pulls run in parallel, through mirrors, or ahead of their pods
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
