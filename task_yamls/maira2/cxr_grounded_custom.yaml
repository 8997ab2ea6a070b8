include: _grounded_yaml
task: cxr_grounded_custom
dataset: custom
metadata:
  version: "2"
