---
argument_specs:
  main:
    short_description: Set sysctls, kernel modules and huge pages, now and at each boot
    description:
      - Each setting takes effect now, and at each boot before the kubelet. One that you remove gets its earlier value back.
    author: The kubenode.provision project
    examples: |
      - name: Raise the usual limits, and set huge pages aside
        ansible.builtin.import_role:
          name: kubenode.provision.node_tuning
        vars:
          node_tuning_limits: true
          node_tuning_hugepages: {2Mi: 512}
    options:
      node_tuning_sysctls:
        description: The value of each sysctl. A key that needs a module needs that in C(node_tuning_modules).
        type: dict
      node_tuning_limits:
        description: Raise the limits on inotify instances and watches, and on memory maps. None is ever lowered.
        type: bool
        default: false
      node_tuning_modules:
        description: Kernel modules to load.
        type: list
        elements: str
      node_tuning_blocked_modules:
        description: Kernel modules to unload and keep out.
        type: list
        elements: str
      node_tuning_module_options:
        description: For each kernel module, the value of each parameter.
        type: dict
      node_tuning_transparent_hugepages:
        description: The mode of transparent huge pages. If it is unset, the node keeps its own.
        type: str
        choices: [always, madvise, never, null]
      node_tuning_hugepages:
        description: For each size, such as V(2Mi) or V(1Gi), how many huge pages to set aside. A change restarts the kubelet.
        type: dict
      node_tuning_state:
        description: V(absent) removes our files, and restores the earlier values.
        type: str
        choices: [present, absent]
        default: present
