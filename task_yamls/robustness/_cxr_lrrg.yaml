# LRRG's tiers of real MIMIC-CXR images, from the file that cxr_tiers names.
group: cxr_lrrg
task:
  - cxr_lrrg_standard
  - cxr_lrrg_mild
  - cxr_lrrg_severe
  - cxr_lrrg_auxiliary
metadata:
  version: "2"
