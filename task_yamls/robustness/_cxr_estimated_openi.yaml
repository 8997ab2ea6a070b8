# Tiers that `cxr-tasks tiers` has estimated. They are not LRRG's.
group: cxr_estimated_openi
task:
  - cxr_estimated_openi_standard
  - cxr_estimated_openi_mild
  - cxr_estimated_openi_severe
metadata:
  version: "2"
