include: _closed_yaml
task: cxr_single_mimic_radiologist
dataset: mimic-radiologist
settings: {size: 1000}
protocol: single
metadata:
  version: "2"
