# MedBench's CMeEE: typed medical entities.
include: ../_cxmind_yaml
task: cxr_cmeee_medbench
dataset: medbench-cmeee
protocol: language-entities
settings: {verbatim: true}
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
