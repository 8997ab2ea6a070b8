include: ../_findings_yaml
task: cxr_demo_findings_no_indication
dataset: demo
task_alias: cxr_demo_findings_no_indication (synthetic)
metrics: [bleu1, bleu4, rougeL, rules_f1_macro14, rules_f1_micro14]
settings: {indication: false}
metadata:
  version: "2"
