include: _tiered_yaml
task: cxr_estimated_custom_standard
dataset: custom
settings: {tier: standard, estimated: true}
metadata:
  version: "2"
