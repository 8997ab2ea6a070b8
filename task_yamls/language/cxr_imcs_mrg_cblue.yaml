# CBLUE's IMCS-V2 development set: a report from a dialogue.
include: ../_cxmind_yaml
task: cxr_imcs_mrg_cblue
dataset: cblue-imcs-v2
protocol: language-report
metrics: [rouge_mean_cblue, rouge1_cblue, rouge2_cblue, rougeL_cblue, rougeL_zh]
metadata:
  version: "2"
