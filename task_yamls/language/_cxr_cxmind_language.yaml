# CX-Mind's seven language sets, from MedBench.
group: cxr_cxmind_language
task:
  - cxr_chip_cdn_medbench
  - cxr_cmeee_medbench
  - cxr_imcs_mrg_medbench
  - cxr_ddx_basic_medbench
  - cxr_medsafety_medbench
  - cxr_medhg_medbench
  - cxr_med_exam_medbench
metadata:
  version: "2"
