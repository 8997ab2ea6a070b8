include: _closed_yaml
task: cxr_demo_single
dataset: demo
task_alias: cxr_demo_single (synthetic)
protocol: single
metadata:
  version: "2"
