include: _closed_yaml
task: cxr_match_rsna
dataset: rsna
settings: {size: 1000}
protocol: match-labels
metadata:
  version: "2"
