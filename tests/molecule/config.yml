---
# What all scenarios share. The collection under test is the built tarball, installed outside the checkout.
prerun: false
dependency:
  name: shell
  command: env --chdir=${MOLECULE_SCENARIO_DIRECTORY}/../.. python3 -m lab install ${MOLECULE_EPHEMERAL_DIRECTORY}/collections
driver:
  name: default
  options:
    managed: true
    login_cmd_template: >-
      ssh {address} -l {user} -p {port} -i {identity_file} -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null
platforms:
  - name: node1
ansible:
  cfg:
    defaults:
      timeout: 60
      interpreter_python: /usr/bin/python3
    ssh_connection:
      pipelining: true
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_EPHEMERAL_DIRECTORY}/collections
  playbooks:
    create: ../shared/create.yml
    destroy: ../shared/destroy.yml
    converge: ../shared/converge.yml
verifier:
  name: testinfra
  options:
    v: true
    sudo: true
    durations: "5"
