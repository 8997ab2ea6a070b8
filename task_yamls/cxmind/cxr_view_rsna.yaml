include: _closed_yaml
task: cxr_view_rsna
dataset: rsna
settings: {size: 1000}
protocol: view
metadata:
  version: "2"
