include: _diseases_yaml
task: cxr_demo_diseases
dataset: demo
task_alias: cxr_demo_diseases (synthetic)
metadata:
  version: "2"
