include: _closed_yaml
task: cxr_present_mimic
dataset: mimic-labels
settings: {size: 1000}
protocol: present
metadata:
  version: "2"
