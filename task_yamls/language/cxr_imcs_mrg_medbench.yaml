# MedBench's IMCS-V2-MRG: a report from a dialogue.
include: ../_cxmind_yaml
task: cxr_imcs_mrg_medbench
dataset: medbench-imcs-v2-mrg
protocol: language-report
settings: {verbatim: true}
metrics: [rougeL_zh, rouge1_zh, rouge2_zh]
metadata:
  version: "2"
