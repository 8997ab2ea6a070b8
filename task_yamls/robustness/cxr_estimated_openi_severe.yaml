include: _tiered_yaml
task: cxr_estimated_openi_severe
dataset: openi
settings: {tier: severe, estimated: true}
baseline: cxr_estimated_openi_standard
metadata:
  version: "2"
