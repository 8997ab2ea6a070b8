# Your own table, which the option cxr_manifest names: standard terms for a diagnosis.
include: ../_cxmind_yaml
task: cxr_chip_cdn_custom
dataset: custom-language
protocol: language-terms
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
