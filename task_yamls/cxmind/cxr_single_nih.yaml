include: _closed_yaml
task: cxr_single_nih
dataset: nih
settings: {size: 1000}
protocol: single
metadata:
  version: "2"
