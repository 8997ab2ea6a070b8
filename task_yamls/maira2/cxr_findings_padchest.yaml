include: ../_findings_yaml
task: cxr_findings_padchest
dataset: padchest
metadata:
  version: "2"
