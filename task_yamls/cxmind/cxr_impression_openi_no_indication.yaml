include: _impression_yaml
task: cxr_impression_openi_no_indication
dataset: openi
settings: {indication: false}
metadata:
  version: "2"
