---
rule_files: [../../docs/examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'kubenode_nfd_worker_in_sync{instance="well"}', values: 1x30}
      - {series: 'kubenode_nfd_worker_in_sync{instance="cut-off"}', values: 0x30}
      - {series: 'kubenode_nfd_worker_in_sync{instance="dead"}', values: 1 1 stale}
      - {series: 'kubenode_nfd_worker_labels_rejected{instance="well"}', values: 0x30}
      - {series: 'kubenode_nfd_worker_labels_rejected{instance="typo"}', values: 1x30}
      - {series: 'kubenode_nfd_worker_repairs_total{instance="well"}', values: 1x30}
      - {series: 'kubenode_nfd_worker_repairs_total{instance="rival"}', values: 0+1x30}
      - {series: 'kube_node_labels{node="well", label_example_com_expected_gpus="8", label_nvidia_com_gpu_count="8"}', values: 1x30}
      - {series: 'kube_node_labels{node="label", label_example_com_expected_gpus="8", label_nvidia_com_gpu_count="7"}', values: 1x30}
      - {series: 'kube_node_labels{node="plugin", label_example_com_expected_gpus="8", label_nvidia_com_gpu_count="8"}', values: 1x30}
      - {series: 'kube_node_labels{node="no-label", label_example_com_expected_gpus="8"}', values: 1x30}
      - {series: 'kube_node_labels{node="no-gpus"}', values: 1x30}
      - {series: 'kube_node_status_allocatable{node="well", resource="nvidia_com_gpu"}', values: 8x30}
      - {series: 'kube_node_status_allocatable{node="label", resource="nvidia_com_gpu"}', values: 8x30}
      - {series: 'kube_node_status_allocatable{node="plugin", resource="nvidia_com_gpu"}', values: 7x30}
      - {series: 'kube_node_status_allocatable{node="no-label", resource="nvidia_com_gpu"}', values: 8x30}
    promql_expr_test:
      - expr: count by (alertname, instance, node) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="KubenodeWorkerCannotPublish", instance="cut-off"}', value: 1}
          - {labels: '{alertname="KubenodeWorkerStopped", instance="dead"}', value: 1}
          - {labels: '{alertname="KubenodeLabelsRejected", instance="typo"}', value: 1}
          - {labels: '{alertname="KubenodeLabelsContested", instance="rival"}', value: 1}
          - {labels: '{alertname="KubenodeGpusDiffer", node="label"}', value: 1}
          - {labels: '{alertname="KubenodeGpusDiffer", node="plugin"}', value: 1}
          - {labels: '{alertname="KubenodeGpusDiffer", node="no-label"}', value: 1}
