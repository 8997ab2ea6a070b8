include: _grounded_yaml
task: cxr_demo_grounded_frontal
dataset: demo
task_alias: cxr_demo_grounded_frontal (synthetic)
settings: {frontal_only: true}
metadata:
  version: "2"
