include: _closed_yaml
task: cxr_multiple_openi
dataset: openi
settings: {size: 500}
protocol: multiple
metadata:
  version: "2"
