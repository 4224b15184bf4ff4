---
# The settings have no defaults: they share their names with Kubespray's, and unset means "leave alone".
kubelet_state: present
kubelet_layout: auto
kubelet_verify_timeout: 120
kubelet_verify_kubeconfig: null
kubelet_allow_pod_loss: false
kubelet_before_restart: null
kubelet_after_restart: null
