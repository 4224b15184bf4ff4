---
- name: Set up or remove the worker
  kubenode.provision._worker_service:
    prune: "{{ __nfd_worker_prune | default(false) }}"
  register: __nfd_worker_result

- name: Show the labels that the Node would gain and lose
  ansible.builtin.debug:
    msg:
      gain: "{{ __nfd_worker_result.labels_gained }}"
      lose: "{{ __nfd_worker_result.labels_lost }}"
  when: ansible_check_mode and __nfd_worker_result.labels_gained is defined
