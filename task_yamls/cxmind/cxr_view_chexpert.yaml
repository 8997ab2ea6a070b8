include: _closed_yaml
task: cxr_view_chexpert
dataset: chexpert
settings: {size: 1000}
protocol: view
metadata:
  version: "2"
