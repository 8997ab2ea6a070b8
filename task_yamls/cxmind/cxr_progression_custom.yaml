include: _closed_yaml
task: cxr_progression_custom
dataset: custom
protocol: progression
metrics: [accuracy, accuracy_macro, accuracy_chance]
metadata:
  version: "2"
