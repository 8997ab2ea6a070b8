include: ../_findings_yaml
task: cxr_findings_custom_no_indication
dataset: custom
settings: {indication: false}
metadata:
  version: "2"
