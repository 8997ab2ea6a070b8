include: _impression_yaml
task: cxr_impression_mimic
dataset: mimic
metadata:
  version: "2"
