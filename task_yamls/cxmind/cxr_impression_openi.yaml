include: _impression_yaml
task: cxr_impression_openi
dataset: openi
metadata:
  version: "2"
