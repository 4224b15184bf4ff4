---
kubelet_max_parallel_image_pulls: 5
kubelet_fail_swap_on: false
kubelet_swap_behavior: LimitedSwap
swap_size: 512M
feature_files:
  rack:
    labels: {example.com/rack: r12, configuration-complete: true}
