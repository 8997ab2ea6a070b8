include: _grounded_yaml
task: cxr_grounded_padchest_gr_frontal
dataset: padchest-gr
settings: {frontal_only: true}
metadata:
  version: "2"
