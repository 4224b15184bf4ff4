---
namespace: kubenode
name: provision
version: 0.4.0
readme: README.md
description: Set kubelet options, provide swap and publish node feature labels on your own Kubernetes nodes, safely
authors:
  - The kubenode.provision project
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - kubernetes
  - kubelet
  - swap
  - nfd
dependencies: {}
# Galaxy requires an address. Put the real one here before you publish.
repository: https://example.com/kubenode/provision
build_ignore:
  - ".*"
  - "*.log"
  - "*.tar.gz"
  - "*/__pycache__"
  - Makefile
  - ansible_collections
  - extensions
  - "inventory*"
  - kubenode-audit
  - kubenode-capture
  - pyproject.toml
  # tests/lab stays, for scripts/try-inventory.
  - "tests/[!l]*"
  - "venv*"
