include: _locate_yaml
task: cxr_locate_nih
dataset: nih
settings: {size: 1000}
metadata:
  version: "2"
