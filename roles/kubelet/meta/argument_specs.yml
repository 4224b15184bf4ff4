---
argument_specs:
  main:
    short_description: Set kubelet options, verify the restart and undo it on failure
    description:
      - Writes one config drop-in with the fields that you set, and restarts the kubelet only if it must.
      - A field that you leave unset keeps the installer's value.
    author: The kubenode.provision project
    examples: |
      - name: Pull five images at once
        ansible.builtin.import_role:
          name: kubenode.provision.kubelet
        vars:
          kubelet_max_parallel_image_pulls: 5
          kubelet_config_extra_args: {maxPods: 200}
    options:
      kubelet_max_parallel_image_pulls:
        description:
          - How many images may be pulled at once. V(1) pulls one at a time, and V(unlimited) has no cap.
          - Sets both C(serializeImagePulls) and C(maxParallelImagePulls).
        type: raw
      kubelet_fail_swap_on:
        description: Whether the kubelet refuses to start on a node with swap.
        type: bool
      kubelet_swap_behavior:
        description: Whether new Burstable pods get a share of the swap.
        type: str
        choices: [NoSwap, LimitedSwap, null]
      kubelet_config_extra_args:
        description: Any other fields of a KubeletConfiguration. Their names and types are checked.
        type: dict
      kubelet_reservation:
        description:
          - Sizes C(kubeReserved) from the node's memory, cores and C(maxPods). A value that you set there wins.
          - V(auto) is GKE's newer formula, V(gke) its older one, and V(eks) that of EKS.
        type: str
        choices: [auto, gke, eks, null]
      kubelet_layout:
        description: How the kubelet was installed. It is always found out, and a node that differs from this is refused.
        type: str
        choices: [auto, kubeadm, kubespray, k3s, rke2, systemd]
        default: auto
      kubelet_verify_timeout:
        description: How many seconds a restarted service, or the test pod, has to prove healthy before the change is undone.
        type: int
        default: 120
      kubelet_verify_kubeconfig:
        description: A kubeconfig on the node that may read C(nodes/configz). With it, the running config is checked too.
        type: str
      kubelet_verify_pod:
        description:
          - Whether a change to the kernel, the runtime or the kubelet is proven with a test pod.
          - With V(false), settings that cut the node off from logs, exec or new pods get a warning in place of a refusal.
        type: bool
        default: true
      kubelet_allow_pod_loss:
        description: Go on although a restart kills pods or loses devices, or no API server can tell whether it would.
        type: bool
        default: false
      kubelet_before_restart:
        description:
          - The absolute path of a file of tasks to run before a restart, or before any other change that calls for a drain.
          - They get C(kubelet_node_name).
        type: str
      kubelet_after_restart:
        description: The same, for after that change has succeeded. If a run does not get that far, the next one runs them.
        type: str
      kubelet_state:
        description: V(absent) removes our drop-ins, which brings back the installer's settings.
        type: str
        choices: [present, absent]
        default: present
