include: _tiered_yaml
task: cxr_lrrg_mild
dataset: mimic-any
settings: {tier: mild}
baseline: cxr_lrrg_standard
metadata:
  version: "2"
