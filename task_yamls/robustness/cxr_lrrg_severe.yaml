include: _tiered_yaml
task: cxr_lrrg_severe
dataset: mimic-any
settings: {tier: severe}
baseline: cxr_lrrg_standard
metadata:
  version: "2"
