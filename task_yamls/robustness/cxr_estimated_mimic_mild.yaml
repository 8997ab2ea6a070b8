include: _tiered_yaml
task: cxr_estimated_mimic_mild
dataset: mimic-any
settings: {tier: mild, estimated: true}
baseline: cxr_estimated_mimic_standard
metadata:
  version: "2"
