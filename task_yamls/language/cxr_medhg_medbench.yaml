# MedBench's MedHG: one or more departments.
include: ../_cxmind_yaml
task: cxr_medhg_medbench
dataset: medbench-medhg
protocol: language-terms
settings: {verbatim: true}
metrics: [terms_all_found, terms_exact, terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
