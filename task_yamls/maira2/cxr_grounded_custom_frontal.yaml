include: _grounded_yaml
task: cxr_grounded_custom_frontal
dataset: custom
settings: {frontal_only: true}
metadata:
  version: "2"
