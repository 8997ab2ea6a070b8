include: _closed_yaml
task: cxr_single_mimic
dataset: mimic-labels
settings: {size: 1000}
protocol: single
metadata:
  version: "2"
