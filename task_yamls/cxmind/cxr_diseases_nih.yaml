include: _diseases_yaml
task: cxr_diseases_nih
dataset: nih
settings: {size: 1000}
metadata:
  version: "2"
