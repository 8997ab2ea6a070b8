include: _robustness_yaml
task: cxr_robustness_mimic_severe
dataset: mimic
degrade: severe
baseline: cxr_robustness_mimic_clean
metadata:
  version: "2"
