include: _locate_yaml
task: cxr_locate_ms_cxr
dataset: ms-cxr
metadata:
  version: "2"
