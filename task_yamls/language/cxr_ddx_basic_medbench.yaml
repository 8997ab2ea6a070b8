# MedBench's DDx-basic: one or more options.
include: ../_cxmind_yaml
task: cxr_ddx_basic_medbench
dataset: medbench-ddx-basic
protocol: language-choices
settings: {verbatim: true}
metrics: [accuracy]
metadata:
  version: "2"
