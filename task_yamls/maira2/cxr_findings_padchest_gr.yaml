include: ../_findings_yaml
task: cxr_findings_padchest_gr
dataset: padchest-gr
metadata:
  version: "2"
