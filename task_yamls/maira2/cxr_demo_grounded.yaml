include: _grounded_yaml
task: cxr_demo_grounded
dataset: demo
task_alias: cxr_demo_grounded (synthetic)
metadata:
  version: "2"
