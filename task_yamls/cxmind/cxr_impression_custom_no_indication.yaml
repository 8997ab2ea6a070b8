include: _impression_yaml
task: cxr_impression_custom_no_indication
dataset: custom
settings: {indication: false}
metadata:
  version: "2"
