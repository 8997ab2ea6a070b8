include: _closed_yaml
task: cxr_demo_multiple
dataset: demo
task_alias: cxr_demo_multiple (synthetic)
protocol: multiple
metadata:
  version: "2"
