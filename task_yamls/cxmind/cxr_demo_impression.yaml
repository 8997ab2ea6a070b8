include: _impression_yaml
task: cxr_demo_impression
dataset: demo
task_alias: cxr_demo_impression (synthetic)
metrics: [bleu1_nltk, bleu4_nltk, rouge1, rouge2, rougeL]
metadata:
  version: "2"
