# Your own table, which the option cxr_manifest names: one or more options.
include: ../_cxmind_yaml
task: cxr_ddx_basic_custom
dataset: custom-language
protocol: language-choices
metrics: [accuracy]
metadata:
  version: "2"
