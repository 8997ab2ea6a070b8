include: _phrase_yaml
task: cxr_phrase_ms_cxr
dataset: ms-cxr
metadata:
  version: "2"
