---
kubelet_max_parallel_image_pulls: 5
swap_size: 512M
feature_files:
  rack:
    labels: {example.com/rack: r12, configuration-complete: true}
