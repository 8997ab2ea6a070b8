# Your own table, which the option cxr_manifest names: one option.
include: ../_cxmind_yaml
task: cxr_med_exam_custom
dataset: custom-language
protocol: language-choice
metrics: [accuracy]
metadata:
  version: "2"
