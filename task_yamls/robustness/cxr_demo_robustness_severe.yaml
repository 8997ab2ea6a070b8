include: _robustness_yaml
task: cxr_demo_robustness_severe
dataset: demo
task_alias: cxr_demo_robustness_severe (synthetic)
metrics: [bleu1, bleu4, rougeL, rules_f1_macro14, rules_f1_micro14]
degrade: severe
baseline: cxr_demo_robustness_clean
metadata:
  version: "2"
