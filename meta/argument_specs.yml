---
# The variables of the playbooks. Those of the roles are in roles/*/meta/argument_specs.yml.
argument_specs:
  site:
    short_description: Plan every node, then change them in batches. The playbooks rollback, reboot and maintain take these too
    options:
      kubenode_hosts:
        description:
          - A host pattern, or a list of them, for every playbook.
          - By default Kubespray's C(kube_control_plane), C(kube_node) and C(k8s_cluster) if present, else C(all).
        type: raw
      kubenode_serial:
        description: >-
          The sizes of the batches, as in a play's C(serial). If it is unset, nodes that are drained or rebooted go
          one first, and then a tenth at a time.
        type: raw
        default: [1, 5, 10%]
      kubenode_batch_by:
        description: A host variable or a Node label. A batch stays within one of its values.
        type: str
        default: topology.kubernetes.io/zone
      kubenode_gate:
        description: The absolute path of a file of your tasks. Each host has to pass them before and after its batch.
        type: str
      kubenode_soak:
        description: How many seconds each batch runs with its change, before its health and its gate are checked again.
        type: int
        default: 0
      kubenode_max_down:
        description:
          - How many workers may be unreachable or not Ready while the run goes on without them.
          - If it is unset, an unreachable host stops the run, and one that is not Ready is changed like any other.
        type: int
      kubenode_drain:
        description:
          - Whether to cordon and drain a node for its change, with the node's own credentials.
          - V(needed) drains for the changes that would harm running pods, and V(always) for every restart of the kubelet.
          - If it is unset, only a reboot and C(maintain) get a drain.
        type: str
        choices: [never, needed, always, null]
      kubenode_drain_timeout:
        description: How many seconds a drain may take. After that the node is uncordoned, and its change is not made.
        type: int
        default: 600
      kubenode_reboot:
        description: Whether a change may reboot a node. With V(never), one that needs a reboot is refused.
        type: str
        choices: [never, needed]
        default: never
      kubenode_reboot_timeout:
        description:
          - How many seconds a boot may take until the run reaches the node, and then until its Node, devices and pod network are back.
          - A trial boot that no run has reached by then ends by itself.
        type: int
        default: 600
      kubenode_reboot_retry:
        description: Whether to try a kernel that has failed its trial, or that lacks its initramfs or a module of DKMS.
        type: bool
        default: false
      kubenode_adopt:
        description: Whether to take over a label, a taint or a mirror's file that the inventory names and someone else has set.
        type: bool
        default: false
      kubenode_kubespray_variables:
        description: Whether to apply Kubespray's variables for the kubelet, sysctls and mirrors, such as C(kubelet_max_pods).
        type: bool
        default: true
      kubenode_plan_file:
        description: A file on the controller in which to write the plan. It is JSON if its name ends so, and else Markdown.
        type: str
      kubenode_approved_plan:
        description: A plan in JSON on the controller. The run refuses any other change.
        type: str
      kubenode_gather_facts:
        description: Whether each node gets the facts C(node_features) and C(kubelet).
        type: bool
        default: true
  rollback:
    short_description: Take one run back
    options:
      kubenode_rollback_run:
        description:
          - The id of the run to take back, from its summary or from a node's history.
          - By default it is the newest run that has changed any of the chosen hosts.
        type: str
  reboot:
    short_description: Reboot the nodes that need it, in batches
    options:
      kubenode_reboot_all:
        description: Whether to reboot every node, also in C(maintain). After a run that has stopped, the next takes only the nodes that were left.
        type: bool
        default: false
  maintain:
    short_description: Run your tasks on each node while it is drained, reboot it if need be, and prove it
    options:
      kubenode_tasks:
        description: The absolute path of your file of tasks.
        type: str
      kubenode_tasks_when:
        description: Whether this host gets the tasks. With V(false) it is left out.
        type: bool
        default: true
  audit:
    short_description: Report on every node, and change nothing
    options:
      kubenode_audit_dir:
        description: The folder on the controller for C(audit.json) and C(audit.html).
        type: str
        default: kubenode-audit
      kubenode_audit_fail_on:
        description: The lowest severity of a finding that fails the run.
        type: str
        choices: [advice, warning, critical, never]
        default: advice
      kubenode_audit_skip:
        description: The kinds of finding that you accept, such as V(pulls). They are left out of the report.
        type: list
        elements: str
      kubenode_audit_upgrade_to:
        description: A version of Kubernetes, such as V(1.35). The audit says what would stop each kubelet on it.
        type: str
      kubenode_audit_cis:
        description: Whether to run the node checks of the CIS Kubernetes Benchmark 1.12.
        type: bool
        default: false
      kubenode_audit_cis_skip:
        description: The numbers of the CIS checks that you accept a failure of, such as V(4.2.7).
        type: list
        elements: str
      kubenode_expected_gpus:
        description: How many NVIDIA GPUs the host should have.
        type: int
  capture:
    short_description: Write what people have set on the nodes as variables, and change no node
    options:
      kubenode_capture_dir:
        description: The folder on the controller for C(group_vars) and C(host_vars). No file in it is overwritten.
        type: str
        default: kubenode-capture
  take_over:
    short_description: Take the labels over from stock NFD
    options:
      kubenode_take_over_drop:
        description: Patterns of the labels that may go with stock NFD.
        type: list
        elements: str
      kubenode_take_over_master_stopped:
        description: Set this once you have stopped an nfd-master that is no Deployment.
        type: bool
        default: false
