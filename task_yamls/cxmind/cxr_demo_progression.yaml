include: _closed_yaml
task: cxr_demo_progression
dataset: demo
task_alias: cxr_demo_progression (synthetic)
protocol: progression
metrics: [accuracy, accuracy_macro, accuracy_chance]
metadata:
  version: "2"
