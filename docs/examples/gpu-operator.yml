---
# Variables that give the PCI labels of the NVIDIA GPU Operator's own NFD, such as pci-10de.present.
# The operator removes its drivers from a node that loses that label, so keep the name as it is.
nfd_worker_config:
  sources:
    pci:
      deviceClassWhitelist: ["02", "0200", "0207", "0300", "0302"]
      deviceLabelFields: [vendor]
