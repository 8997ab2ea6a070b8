include: _closed_yaml
task: cxr_progression_ms_cxr_t
dataset: ms-cxr-t
protocol: progression
metrics: [accuracy, accuracy_macro, accuracy_chance]
metadata:
  version: "2"
