# The same studies, clean and under two synthetic mixtures of defects.
group: cxr_robustness_mimic
task:
  - cxr_robustness_mimic_clean
  - cxr_robustness_mimic_mild
  - cxr_robustness_mimic_severe
metadata:
  version: "2"
