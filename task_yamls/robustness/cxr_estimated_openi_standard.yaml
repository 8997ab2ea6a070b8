include: _tiered_yaml
task: cxr_estimated_openi_standard
dataset: openi
settings: {tier: standard, estimated: true}
metadata:
  version: "2"
