# Each protocol of cxr_maira2, on synthetic phantoms.
group: cxr_demo_maira2
task:
  - cxr_demo_context
  - cxr_demo_context_no_prior
  - cxr_demo_context_no_lateral
  - cxr_demo_context_no_indication
  - cxr_demo_grounded
  - cxr_demo_phrase
metadata:
  version: "2"
