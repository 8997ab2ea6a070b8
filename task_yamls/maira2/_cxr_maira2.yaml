# MAIRA-2's public benchmarks: Findings with context, ablations, and grounding.
group: cxr_maira2
task:
  - cxr_context_mimic
  - cxr_context_mimic_no_prior
  - cxr_context_mimic_no_lateral
  - cxr_context_mimic_no_indication
  - cxr_context_openi
  - cxr_context_openi_no_lateral
  - cxr_context_openi_no_indication
  - cxr_context_padchest
  - cxr_context_padchest_no_prior
  - cxr_context_padchest_no_lateral
  - cxr_context_padchest_gr
  - cxr_context_padchest_gr_no_prior
  - cxr_grounded_padchest_gr
  - cxr_phrase_padchest_gr
  - cxr_phrase_ms_cxr
  - cxr_context_chexpert_plus
  - cxr_context_chexpert_plus_no_lateral
  - cxr_context_chexpert_plus_no_indication
metadata:
  version: "2"
