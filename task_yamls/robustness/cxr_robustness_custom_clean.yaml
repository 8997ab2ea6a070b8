include: _robustness_yaml
task: cxr_robustness_custom_clean
dataset: custom
degrade: none
metadata:
  version: "2"
