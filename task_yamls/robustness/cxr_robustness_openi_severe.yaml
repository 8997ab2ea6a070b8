include: _robustness_yaml
task: cxr_robustness_openi_severe
dataset: openi
degrade: severe
baseline: cxr_robustness_openi_clean
metadata:
  version: "2"
