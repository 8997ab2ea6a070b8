# MedBench's MedSafety: one option.
include: ../_cxmind_yaml
task: cxr_medsafety_medbench
dataset: medbench-medsafety
protocol: language-choice
settings: {verbatim: true}
metrics: [accuracy]
metadata:
  version: "2"
