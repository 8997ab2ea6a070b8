include: _robustness_yaml
task: cxr_robustness_custom_mild
dataset: custom
degrade: mild
baseline: cxr_robustness_custom_clean
metadata:
  version: "2"
