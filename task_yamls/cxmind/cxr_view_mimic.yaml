include: _closed_yaml
task: cxr_view_mimic
dataset: mimic-labels
settings: {size: 1000}
protocol: view
metadata:
  version: "2"
