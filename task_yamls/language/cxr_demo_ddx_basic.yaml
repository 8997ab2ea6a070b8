# Invented items: one or more options.
include: ../_cxmind_yaml
task: cxr_demo_ddx_basic
task_alias: cxr_demo_ddx_basic (synthetic)
dataset: demo-choices
protocol: language-choices
metrics: [accuracy]
metadata:
  version: "2"
