include: _impression_yaml
task: cxr_impression_custom
dataset: custom
metadata:
  version: "2"
