---
# Your own variables on a lab node. See docs/testing.md.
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
    groups: [kube_node, k8s_cluster]
provisioner:
  name: ansible
  inventory:
    links:
      group_vars: ${KUBENODE_GROUP_VARS:-group_vars}
ansible:
  cfg:
    defaults:
      timeout: 60
      interpreter_python: /usr/bin/python3
    ssh_connection:
      pipelining: true
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_EPHEMERAL_DIRECTORY}/collections
verifier:
  name: ansible
scenario:
  test_sequence: [destroy, dependency, create, converge, idempotence, side_effect, verify, destroy]
