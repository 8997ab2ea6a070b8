include: _impression_yaml
task: cxr_demo_impression_no_indication
dataset: demo
task_alias: cxr_demo_impression_no_indication (synthetic)
metrics: [bleu1_nltk, bleu4_nltk, rouge1, rouge2, rougeL]
settings: {indication: false}
metadata:
  version: "2"
