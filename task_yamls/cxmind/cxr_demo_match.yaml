include: _closed_yaml
task: cxr_demo_match
dataset: demo
task_alias: cxr_demo_match (synthetic)
protocol: match
metadata:
  version: "2"
