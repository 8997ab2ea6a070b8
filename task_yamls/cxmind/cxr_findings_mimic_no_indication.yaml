include: ../_findings_yaml
task: cxr_findings_mimic_no_indication
dataset: mimic
settings: {indication: false}
metadata:
  version: "2"
