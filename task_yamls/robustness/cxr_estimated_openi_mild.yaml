include: _tiered_yaml
task: cxr_estimated_openi_mild
dataset: openi
settings: {tier: mild, estimated: true}
baseline: cxr_estimated_openi_standard
metadata:
  version: "2"
