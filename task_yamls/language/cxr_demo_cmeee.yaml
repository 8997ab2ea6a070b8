# Invented items: typed medical entities.
include: ../_cxmind_yaml
task: cxr_demo_cmeee
task_alias: cxr_demo_cmeee (synthetic)
dataset: demo-entities
protocol: language-entities
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
