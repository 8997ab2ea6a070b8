include: _robustness_yaml
task: cxr_robustness_custom_severe
dataset: custom
degrade: severe
baseline: cxr_robustness_custom_clean
metadata:
  version: "2"
