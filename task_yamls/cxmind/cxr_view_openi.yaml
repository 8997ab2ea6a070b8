include: _closed_yaml
task: cxr_view_openi
dataset: openi
settings: {size: 500}
protocol: view
metadata:
  version: "2"
