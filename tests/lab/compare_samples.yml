---
# What both workers are given in a comparison. Stock NFD's `sources.custom` lacks Ge, Le, GeLe, type and @ values.
config:
  core:
    featureSources: [all, fake]
    labelSources: [all, fake, -storage]
    labelWhiteList: "^[^s]|^system.*ID$"
  sources:
    cpu: {cpuid: {attributeBlacklist: [SSE, X87]}}
    kernel: {configOpts: [SMP, HZ, EXT4_FS, OVERLAY_FS, NO_SUCH_OPTION]}
    pci: {deviceClassWhitelist: ["01", "02", "06"], deviceLabelFields: [device, subsystem_vendor, vendor]}
    custom:
      - name: templates
        labelsTemplate: |
          {{ range .pci.device }}example.com/pci-{{ .class }}={{ .vendor | upper }}
          {{ end }}{{ range .cpu.cpuid -}}
          example.com/cpu-{{ .Name }}=true
          {{ end }}count={{ .pci.device | len }}
          first={{ (.pci.device | first).class | trim | substr 0 3 }}
        matchFeatures:
          - {feature: pci.device, matchExpressions: {vendor: {op: NotIn, value: ["1234"]}}}
          - {feature: cpu.cpuid, matchName: {op: InRegexp, value: ["^SSE[[:digit:]]+$"]}}
      - name: variables
        vars: {recent: "true"}
        matchAny:
          - matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: GtLt, value: ["4", "99"]}}}]
      - name: back-reference
        labels: {recent-kernel: "true"}
        matchFeatures: [{feature: rule.matched, matchExpressions: [recent=true]}]
features.d:
  10-first: "a=1\nb\nexample.com/c=\n# +no-label\nfeature-only=1\n# +no-feature\nlabel-only=1\n"
  20-second: "  a=2  \r\n# +expiry-time=2001-01-01T00:00:00Z\nold\n# +expiry-time=2999-01-01T00:00:00Z\nnew\nbad name\n"
  .hidden: "hidden\n"
custom.d:
  rules.yaml: |
    - name: from a file
      labels: {has-feature: "true"}
      matchFeatures: [{feature: local.feature, matchExpressions: {feature-only: "1"}}]
  sub/rules.yaml: |
    - name: from a subfolder
      labels: {a: loses-to-the-label-file, has-disk: "true"}
      matchFeatures: [{feature: storage.block, matchExpressions: {name: {op: InRegexp, value: [^nvme]}}}]
