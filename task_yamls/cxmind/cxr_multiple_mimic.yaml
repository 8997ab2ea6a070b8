include: _closed_yaml
task: cxr_multiple_mimic
dataset: mimic-labels
settings: {size: 1000}
protocol: multiple
metadata:
  version: "2"
