include: _closed_yaml
task: cxr_present_custom
dataset: custom
protocol: present
metadata:
  version: "2"
