include: _closed_yaml
task: cxr_multiple_custom
dataset: custom
protocol: multiple
metadata:
  version: "2"
