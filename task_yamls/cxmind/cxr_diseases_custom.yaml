include: _diseases_yaml
task: cxr_diseases_custom
dataset: custom
metadata:
  version: "2"
