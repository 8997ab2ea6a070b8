include: ../_findings_yaml
task: cxr_findings_chexpert_plus
dataset: chexpert-plus
metadata:
  version: "2"
