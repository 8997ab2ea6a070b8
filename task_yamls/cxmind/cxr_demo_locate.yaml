include: _locate_yaml
task: cxr_demo_locate
dataset: demo
task_alias: cxr_demo_locate (synthetic)
metadata:
  version: "2"
