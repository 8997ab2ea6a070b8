# MedBench's CHIP-CDN: standard terms for a diagnosis.
include: ../_cxmind_yaml
task: cxr_chip_cdn_medbench
dataset: medbench-chip-cdn
protocol: language-terms
settings: {verbatim: true}
metrics: [terms_f1, terms_precision, terms_recall]
metadata:
  version: "2"
