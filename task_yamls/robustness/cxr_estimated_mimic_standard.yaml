include: _tiered_yaml
task: cxr_estimated_mimic_standard
dataset: mimic-any
settings: {tier: standard, estimated: true}
metadata:
  version: "2"
