include: _tiered_yaml
task: cxr_estimated_custom_severe
dataset: custom
settings: {tier: severe, estimated: true}
baseline: cxr_estimated_custom_standard
metadata:
  version: "2"
