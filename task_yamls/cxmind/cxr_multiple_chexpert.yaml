include: _closed_yaml
task: cxr_multiple_chexpert
dataset: chexpert
settings: {size: 1000}
protocol: multiple
metadata:
  version: "2"
