include: ../_findings_yaml
task: cxr_findings_mimic
dataset: mimic
metadata:
  version: "2"
