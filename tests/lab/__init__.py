"""A Kubernetes cluster on loopback, with QEMU virtual machines as its nodes."""
