---
groups:
  - name: kubenode
    rules:
      - alert: KubenodeWorkerCannotPublish
        expr: kubenode_nfd_worker_in_sync == 0
        for: 5m
        annotations:
          summary: The labels of {{ $labels.instance }} may be stale. See journalctl -u kubenode-nfd-worker.

      - alert: KubenodeWorkerStopped
        expr: max_over_time(kubenode_nfd_worker_in_sync[1d]) unless kubenode_nfd_worker_in_sync
        for: 10m
        annotations:
          summary: The worker on {{ $labels.instance }} gives no metrics any more.

      - alert: KubenodeLabelsRejected
        expr: kubenode_nfd_worker_labels_rejected > 0
        for: 15m
        annotations:
          summary: Labels of {{ $labels.instance }} are not published. See kubenode-nfd-worker status.

      - alert: KubenodeLabelsContested
        expr: increase(kubenode_nfd_worker_repairs_total[1h]) > 5
        annotations:
          summary: Something keeps changing labels of {{ $labels.instance }}. The worker's log names it.

      # Expected GPUs == nvidia.com/gpu.count == allocatable. Give each GPU node the label example.com/expected-gpus, and
      # run kube-state-metrics with --metric-labels-allowlist=nodes=[example.com/expected-gpus,nvidia.com/gpu.count].
      - alert: KubenodeGpusDiffer
        expr: |
          label_replace(kube_node_labels{label_example_com_expected_gpus=~"[1-9][0-9]*"},
            "gpus", "$1", "label_example_com_expected_gpus", "(.*)")
          unless on (node, gpus) (
            label_replace(kube_node_labels, "gpus", "$1", "label_nvidia_com_gpu_count", "(.*)")
            and on (node, gpus)
            count_values by (node) ("gpus", kube_node_status_allocatable{resource="nvidia_com_gpu"})
          )
        for: 5m
        annotations:
          summary: "{{ $labels.node }} should have {{ $labels.gpus }} GPUs, but its label or its allocatable count differs."
