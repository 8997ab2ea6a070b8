include: _closed_yaml
task: cxr_multiple_mimic_radiologist
dataset: mimic-radiologist
settings: {size: 1000}
protocol: multiple
metadata:
  version: "2"
