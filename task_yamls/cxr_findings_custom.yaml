# Your own studies, from the manifest that the option cxr_manifest names.
include: _findings_yaml
task: cxr_findings_custom
dataset: custom
metadata:
  version: "2"
