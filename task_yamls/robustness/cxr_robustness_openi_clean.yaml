include: _robustness_yaml
task: cxr_robustness_openi_clean
dataset: openi
degrade: none
metadata:
  version: "2"
