include: _robustness_yaml
task: cxr_demo_robustness_clean
dataset: demo
task_alias: cxr_demo_robustness_clean (synthetic)
metrics: [bleu1, bleu4, rougeL, rules_f1_macro14, rules_f1_micro14]
degrade: none
metadata:
  version: "2"
