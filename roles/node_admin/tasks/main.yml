---
- name: Check the variables, and name the pods that a taint would evict
  kubenode.provision._role:
    step: plan
    role: node_admin
  register: __node_admin_plan

- name: Set the Node's labels and taints
  kubenode.provision._role:
    step: change
    role: node_admin
  when: __node_admin_plan.would_change
