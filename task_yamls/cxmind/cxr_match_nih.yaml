include: _closed_yaml
task: cxr_match_nih
dataset: nih
settings: {size: 1000}
protocol: match-labels
metadata:
  version: "2"
