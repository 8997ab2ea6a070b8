include: _phrase_yaml
task: cxr_phrase_custom
dataset: custom
metadata:
  version: "2"
