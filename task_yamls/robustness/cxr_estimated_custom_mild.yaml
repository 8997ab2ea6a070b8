include: _tiered_yaml
task: cxr_estimated_custom_mild
dataset: custom
settings: {tier: mild, estimated: true}
baseline: cxr_estimated_custom_standard
metadata:
  version: "2"
