include: _summary_yaml
task: cxr_summary_custom
dataset: custom
metadata:
  version: "2"
