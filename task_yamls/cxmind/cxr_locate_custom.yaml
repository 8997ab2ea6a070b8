include: _locate_yaml
task: cxr_locate_custom
dataset: custom
metadata:
  version: "2"
