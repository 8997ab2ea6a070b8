# NLM's release of Open-i: every study with Findings and a frontal image.
include: _findings_yaml
task: cxr_findings
dataset: openi
metadata:
  version: "2"
