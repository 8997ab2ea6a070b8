include: _grounded_yaml
task: cxr_grounded_padchest_gr
dataset: padchest-gr
metadata:
  version: "2"
