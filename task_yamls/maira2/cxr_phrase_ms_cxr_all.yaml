include: _phrase_yaml
task: cxr_phrase_ms_cxr_all
dataset: ms-cxr-all
metadata:
  version: "2"
