include: ../_findings_yaml
task: cxr_findings_openi_no_indication
dataset: openi
settings: {indication: false}
metadata:
  version: "2"
