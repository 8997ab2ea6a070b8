include: _closed_yaml
task: cxr_multiple_nih
dataset: nih
settings: {size: 1000}
protocol: multiple
metadata:
  version: "2"
