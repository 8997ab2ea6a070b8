include: _closed_yaml
task: cxr_single_openi
dataset: openi
settings: {size: 500}
protocol: single
metadata:
  version: "2"
