# CBLUE's CMeEE-V2 development set: typed medical entities.
include: ../_cxmind_yaml
task: cxr_cmeee_cblue_v2
dataset: cblue-cmeee-v2
protocol: language-entities
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
