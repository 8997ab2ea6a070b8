include: _tiered_yaml
task: cxr_lrrg_standard
dataset: mimic-any
settings: {tier: standard}
metadata:
  version: "2"
