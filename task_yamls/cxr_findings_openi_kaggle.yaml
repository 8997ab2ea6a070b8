# Kaggle's copy of Open-i, which has other pixels and its own table of views.
include: _findings_yaml
task: cxr_findings_openi_kaggle
dataset: openi-kaggle
metadata:
  version: "2"
