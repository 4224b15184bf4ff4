---
argument_specs:
  main:
    short_description: Write Node Feature Discovery label files
    description:
      - Checks every label, then writes each file in C(features.d) in a single step.
    author: The kubenode.provision project
    examples: |
      - name: Label the node with its rack
        ansible.builtin.import_role:
          name: kubenode.provision.feature_files
        vars:
          feature_files:
            rack:
              labels: {example.com/rack: r12}
    options:
      feature_files:
        description:
          - A mapping from each file's name to its C(labels), and optionally C(expires) and C(state).
          - These mean the same as in M(kubenode.provision.feature_file).
        type: dict
      feature_files_node_labels:
        description: Also publish Kubespray's C(node_labels), so that one that leaves the inventory leaves the Node.
        type: bool
        default: false
      feature_files_purge:
        description: Remove the files that this collection wrote and that are no longer listed. Others' files stay.
        type: bool
        default: false
      feature_files_wait:
        description: Return only once the labels are on the Node.
        type: bool
        default: false
      feature_files_wait_timeout:
        description: How many seconds that may take.
        type: int
        default: 60
