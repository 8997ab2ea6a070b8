include: _tiered_yaml
task: cxr_estimated_mimic_severe
dataset: mimic-any
settings: {tier: severe, estimated: true}
baseline: cxr_estimated_mimic_standard
metadata:
  version: "2"
