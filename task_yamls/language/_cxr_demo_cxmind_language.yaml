# Each kind of answer in the language sets, on invented items.
group: cxr_demo_cxmind_language
task:
  - cxr_demo_chip_cdn
  - cxr_demo_cmeee
  - cxr_demo_imcs_mrg
  - cxr_demo_ddx_basic
  - cxr_demo_med_exam
metadata:
  version: "2"
