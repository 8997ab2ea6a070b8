# Tiers that `cxr-tasks tiers` has estimated. They are not LRRG's.
group: cxr_estimated_mimic
task:
  - cxr_estimated_mimic_standard
  - cxr_estimated_mimic_mild
  - cxr_estimated_mimic_severe
metadata:
  version: "2"
