include: _closed_yaml
task: cxr_view_custom
dataset: custom
protocol: view
metadata:
  version: "2"
