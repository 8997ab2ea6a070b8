include: _diseases_yaml
task: cxr_diseases_mimic_radiologist
dataset: mimic-radiologist
settings: {size: 1000}
metadata:
  version: "2"
