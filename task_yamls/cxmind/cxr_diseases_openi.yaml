include: _diseases_yaml
task: cxr_diseases_openi
dataset: openi
settings: {size: 500}
metadata:
  version: "2"
