# CBLUE's first CMeEE development set: typed medical entities.
include: ../_cxmind_yaml
task: cxr_cmeee_cblue
dataset: cblue-cmeee
protocol: language-entities
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
