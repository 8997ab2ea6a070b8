# The same 590 studies as R2Gen's, with ReXrank's choice of image and the Indication.
include: _findings_yaml
task: cxr_findings_openi_rexrank
dataset: openi-rexrank
protocol: findings-any-view
metadata:
  version: "2"
