include: _closed_yaml
task: cxr_match_custom
dataset: custom
protocol: match
metadata:
  version: "2"
