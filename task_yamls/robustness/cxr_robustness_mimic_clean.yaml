include: _robustness_yaml
task: cxr_robustness_mimic_clean
dataset: mimic
degrade: none
metadata:
  version: "2"
