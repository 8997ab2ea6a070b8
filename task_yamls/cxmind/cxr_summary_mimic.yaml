include: _summary_yaml
task: cxr_summary_mimic
dataset: mimic
metadata:
  version: "2"
