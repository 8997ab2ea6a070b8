include: _closed_yaml
task: cxr_single_chexpert
dataset: chexpert
settings: {size: 1000}
protocol: single
metadata:
  version: "2"
