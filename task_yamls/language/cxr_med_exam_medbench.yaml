# MedBench's Med-Exam: one option.
include: ../_cxmind_yaml
task: cxr_med_exam_medbench
dataset: medbench-med-exam
protocol: language-choice
settings: {verbatim: true}
metrics: [accuracy]
metadata:
  version: "2"
