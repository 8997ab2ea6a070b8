include: _closed_yaml
task: cxr_demo_present
dataset: demo
task_alias: cxr_demo_present (synthetic)
protocol: present
metadata:
  version: "2"
