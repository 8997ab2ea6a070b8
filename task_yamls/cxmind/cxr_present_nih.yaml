include: _closed_yaml
task: cxr_present_nih
dataset: nih
settings: {size: 1000}
protocol: present
metadata:
  version: "2"
