include: _locate_yaml
task: cxr_locate_cxr_al14
dataset: cxr-al14
settings: {size: 1000}
metadata:
  version: "2"
