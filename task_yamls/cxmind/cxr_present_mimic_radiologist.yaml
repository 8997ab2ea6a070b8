include: _closed_yaml
task: cxr_present_mimic_radiologist
dataset: mimic-radiologist
settings: {size: 1000}
protocol: present
metadata:
  version: "2"
