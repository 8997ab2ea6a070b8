include: _phrase_yaml
task: cxr_phrase_padchest_gr
dataset: padchest-gr
metadata:
  version: "2"
