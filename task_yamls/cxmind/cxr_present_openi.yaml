include: _closed_yaml
task: cxr_present_openi
dataset: openi
settings: {size: 500}
protocol: present
metadata:
  version: "2"
