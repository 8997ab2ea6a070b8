include: _closed_yaml
task: cxr_match_chexpert
dataset: chexpert
settings: {size: 1000}
protocol: match-labels
metadata:
  version: "2"
