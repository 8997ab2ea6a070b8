# Each protocol of cxr_cxmind, on synthetic phantoms.
group: cxr_demo_cxmind
task:
  - cxr_demo_present
  - cxr_demo_single
  - cxr_demo_multiple
  - cxr_demo_view
  - cxr_demo_match
  - cxr_demo_progression
  - cxr_demo_diseases
  - cxr_demo_locate
  - cxr_demo
  - cxr_demo_findings_no_indication
  - cxr_demo_impression
  - cxr_demo_impression_no_indication
metadata:
  version: "2"
