# Your own table, which the option cxr_manifest names: typed medical entities.
include: ../_cxmind_yaml
task: cxr_cmeee_custom
dataset: custom-language
protocol: language-entities
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
