# The image tasks on NLM's Open-i, NIH and RSNA that need no credentials and no tier file.
group: cxr_open
task:
  - cxr_findings
  - cxr_context_openi
  - cxr_context_openi_no_lateral
  - cxr_context_openi_no_indication
  - cxr_present_openi
  - cxr_single_openi
  - cxr_multiple_openi
  - cxr_view_openi
  - cxr_match_openi
  - cxr_diseases_openi
  - cxr_findings_openi_no_indication
  - cxr_impression_openi
  - cxr_impression_openi_no_indication
  - cxr_present_nih
  - cxr_single_nih
  - cxr_multiple_nih
  - cxr_view_nih
  - cxr_match_nih
  - cxr_diseases_nih
  - cxr_locate_nih
  - cxr_present_rsna
  - cxr_view_rsna
  - cxr_match_rsna
  - cxr_locate_rsna
  - cxr_robustness_openi_clean
  - cxr_robustness_openi_mild
  - cxr_robustness_openi_severe
metadata:
  version: "2"
