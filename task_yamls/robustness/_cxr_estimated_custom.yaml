# Tiers that `cxr-tasks tiers` has estimated. They are not LRRG's.
group: cxr_estimated_custom
task:
  - cxr_estimated_custom_standard
  - cxr_estimated_custom_mild
  - cxr_estimated_custom_severe
metadata:
  version: "2"
