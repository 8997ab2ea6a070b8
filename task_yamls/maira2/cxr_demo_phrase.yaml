include: _phrase_yaml
task: cxr_demo_phrase
dataset: demo
task_alias: cxr_demo_phrase (synthetic)
metadata:
  version: "2"
