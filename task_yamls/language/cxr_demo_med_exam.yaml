# Invented items: one option.
include: ../_cxmind_yaml
task: cxr_demo_med_exam
task_alias: cxr_demo_med_exam (synthetic)
dataset: demo-choice
protocol: language-choice
metrics: [accuracy]
metadata:
  version: "2"
