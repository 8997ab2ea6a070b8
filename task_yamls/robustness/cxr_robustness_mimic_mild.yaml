include: _robustness_yaml
task: cxr_robustness_mimic_mild
dataset: mimic
degrade: mild
baseline: cxr_robustness_mimic_clean
metadata:
  version: "2"
