---
argument_specs:
  main:
    short_description: Set any setting of containerd, such as a runtime handler
    description:
      - Lays your settings over the installer's at each start of containerd, so they survive its next config.
      - containerd restarts only if it must, and containers keep running.
    author: The kubenode.provision project
    examples: |
      - name: Add the handler crun
        ansible.builtin.import_role:
          name: kubenode.provision.node_runtime
        vars:
          node_runtime_config:
            plugins:
              io.containerd.cri.v1.runtime:
                containerd:
                  runtimes:
                    crun: {runtime_type: io.containerd.runc.v2, options: {BinaryName: crun, SystemdCgroup: true}}
    options:
      node_runtime_config:
        description: Tables and keys of containerd's C(config.toml), as a mapping. Those of containerd 1 and 2 both work on either.
        type: dict
      node_runtime_state:
        description: V(absent) removes these settings.
        type: str
        choices: [present, absent]
        default: present
