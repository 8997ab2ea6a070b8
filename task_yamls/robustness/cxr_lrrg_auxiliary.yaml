include: _tiered_yaml
task: cxr_lrrg_auxiliary
dataset: mimic-any
settings: {tier: auxiliary}
baseline: cxr_lrrg_standard
metadata:
  version: "2"
