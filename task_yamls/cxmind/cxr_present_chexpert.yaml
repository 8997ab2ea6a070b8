include: _closed_yaml
task: cxr_present_chexpert
dataset: chexpert
settings: {size: 1000}
protocol: present
metadata:
  version: "2"
