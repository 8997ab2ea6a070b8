# MedHG of MedBench V4: one or more departments.
include: ../_cxmind_yaml
task: cxr_medhg_medbench_v4
dataset: medbench-medhg-v4
protocol: language-terms
settings: {verbatim: true}
metrics: [terms_all_found, terms_exact, terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
