# Invented items: a report from a dialogue.
include: ../_cxmind_yaml
task: cxr_demo_imcs_mrg
task_alias: cxr_demo_imcs_mrg (synthetic)
dataset: demo-report
protocol: language-report
metrics: [rougeL_zh, rouge1_zh, rouge2_zh]
metadata:
  version: "2"
