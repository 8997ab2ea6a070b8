# CBLUE's CHIP-CDN development set: standard terms for a diagnosis.
include: ../_cxmind_yaml
task: cxr_chip_cdn_cblue
dataset: cblue-chip-cdn
protocol: language-terms
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
