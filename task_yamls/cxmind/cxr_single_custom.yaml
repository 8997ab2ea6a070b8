include: _closed_yaml
task: cxr_single_custom
dataset: custom
protocol: single
metadata:
  version: "2"
