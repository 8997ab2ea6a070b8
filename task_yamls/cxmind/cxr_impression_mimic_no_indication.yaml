include: _impression_yaml
task: cxr_impression_mimic_no_indication
dataset: mimic
settings: {indication: false}
metadata:
  version: "2"
