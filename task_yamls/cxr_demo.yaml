# Synthetic phantoms, scored by metrics that need no weights.
include: _findings_yaml
task: cxr_demo
dataset: demo
task_alias: cxr_demo (synthetic)
metrics: [bleu1, bleu4, rougeL, rules_f1_macro14, rules_f1_micro14]
metadata:
  version: "2"
