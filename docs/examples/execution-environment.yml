---
# Put the collection's tarball beside this file, then: ansible-builder build --tag kubenode-ee
version: 3
images:
  base_image:
    name: rockylinux:9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16,<2.20
  ansible_runner:
    package_pip: ansible-runner
  system: [openssh-clients]
  galaxy:
    collections:
      - {name: tarballs/kubenode-provision-0.4.0.tar.gz, type: file}
additional_build_files:
  - {src: kubenode-provision-0.4.0.tar.gz, dest: tarballs}
additional_build_steps:
  prepend_galaxy:
    - COPY _build/tarballs /build/tarballs
