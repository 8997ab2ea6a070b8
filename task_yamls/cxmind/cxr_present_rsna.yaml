include: _closed_yaml
task: cxr_present_rsna
dataset: rsna
settings: {size: 1000}
protocol: present
metadata:
  version: "2"
