# The 590 test studies of R2Gen's split of Open-i, with no Indication.
include: _findings_yaml
task: cxr_findings_openi_r2gen
dataset: openi-r2gen
protocol: findings-any-view
metadata:
  version: "2"
