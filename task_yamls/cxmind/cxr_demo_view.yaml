include: _closed_yaml
task: cxr_demo_view
dataset: demo
task_alias: cxr_demo_view (synthetic)
protocol: view
metadata:
  version: "2"
