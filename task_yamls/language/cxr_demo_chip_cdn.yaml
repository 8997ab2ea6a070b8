# Invented items: standard terms for a diagnosis.
include: ../_cxmind_yaml
task: cxr_demo_chip_cdn
task_alias: cxr_demo_chip_cdn (synthetic)
dataset: demo-terms
protocol: language-terms
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
