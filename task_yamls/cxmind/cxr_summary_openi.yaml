include: _summary_yaml
task: cxr_summary_openi
dataset: openi
metadata:
  version: "2"
