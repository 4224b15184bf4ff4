---
# Your own variables on a lab node. See docs/testing.md.
platforms:
  - name: node1
    groups: [kube_node, k8s_cluster]
provisioner:
  name: ansible
  inventory:
    links:
      group_vars: ${KUBENODE_GROUP_VARS:-group_vars}
ansible:
  playbooks:
    side_effect: ../default/side_effect.yml
verifier:
  name: ansible
scenario:
  test_sequence: [destroy, dependency, create, converge, idempotence, side_effect, verify, destroy]
