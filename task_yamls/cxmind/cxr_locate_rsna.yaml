include: _locate_yaml
task: cxr_locate_rsna
dataset: rsna
settings: {size: 1000}
metadata:
  version: "2"
