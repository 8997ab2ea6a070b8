include: _closed_yaml
task: cxr_view_nih
dataset: nih
settings: {size: 1000}
protocol: view
metadata:
  version: "2"
