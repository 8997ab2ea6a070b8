include: _closed_yaml
task: cxr_match_openi
dataset: openi
settings: {size: 500}
protocol: match
metadata:
  version: "2"
