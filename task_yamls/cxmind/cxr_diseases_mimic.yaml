include: _diseases_yaml
task: cxr_diseases_mimic
dataset: mimic-labels
settings: {size: 1000}
metadata:
  version: "2"
