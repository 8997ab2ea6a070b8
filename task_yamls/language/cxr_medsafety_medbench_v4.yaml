# MedSafety of MedBench V4: one option.
include: ../_cxmind_yaml
task: cxr_medsafety_medbench_v4
dataset: medbench-medsafety-v4
protocol: language-choice
settings: {verbatim: true}
metrics: [accuracy]
metadata:
  version: "2"
