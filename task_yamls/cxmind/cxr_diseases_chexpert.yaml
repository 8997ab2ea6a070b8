include: _diseases_yaml
task: cxr_diseases_chexpert
dataset: chexpert
settings: {size: 1000}
metadata:
  version: "2"
