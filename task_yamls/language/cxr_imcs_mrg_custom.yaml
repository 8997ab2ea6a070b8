# Your own table, which the option cxr_manifest names: a report from a dialogue.
include: ../_cxmind_yaml
task: cxr_imcs_mrg_custom
dataset: custom-language
protocol: language-report
metrics: [rougeL_zh, rouge1_zh, rouge2_zh]
metadata:
  version: "2"
