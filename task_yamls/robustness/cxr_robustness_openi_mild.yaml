include: _robustness_yaml
task: cxr_robustness_openi_mild
dataset: openi
degrade: mild
baseline: cxr_robustness_openi_clean
metadata:
  version: "2"
