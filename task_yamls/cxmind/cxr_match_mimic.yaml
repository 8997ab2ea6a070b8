include: _closed_yaml
task: cxr_match_mimic
dataset: mimic
settings: {size: 1000}
protocol: match
metadata:
  version: "2"
