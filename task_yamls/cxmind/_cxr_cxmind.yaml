# CX-Mind's image tasks, on questions of our own making.
group: cxr_cxmind
task:
  - cxr_present_mimic
  - cxr_single_mimic
  - cxr_multiple_mimic
  - cxr_view_mimic
  - cxr_match_mimic
  - cxr_diseases_mimic
  - cxr_present_chexpert
  - cxr_single_chexpert
  - cxr_multiple_chexpert
  - cxr_view_chexpert
  - cxr_match_chexpert
  - cxr_diseases_chexpert
  - cxr_present_openi
  - cxr_single_openi
  - cxr_multiple_openi
  - cxr_view_openi
  - cxr_match_openi
  - cxr_diseases_openi
  - cxr_progression_ms_cxr_t
  - cxr_locate_ms_cxr
  - cxr_locate_rsna
  - cxr_locate_cxr_al14
  - {task: cxr_findings_mimic, metrics: [cxmind], generation_kwargs: {do_sample: false, max_gen_toks: 2048}}
  - {task: cxr_findings_mimic_no_indication, metrics: [cxmind], generation_kwargs: {do_sample: false, max_gen_toks: 2048}}
  - cxr_impression_mimic
  - cxr_impression_mimic_no_indication
  - {task: cxr_findings, metrics: [cxmind], generation_kwargs: {do_sample: false, max_gen_toks: 2048}}
  - {task: cxr_findings_openi_no_indication, metrics: [cxmind], generation_kwargs: {do_sample: false, max_gen_toks: 2048}}
  - cxr_impression_openi
  - cxr_impression_openi_no_indication
metadata:
  version: "2"
