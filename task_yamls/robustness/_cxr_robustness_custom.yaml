# The same studies, clean and under two synthetic mixtures of defects.
group: cxr_robustness_custom
task:
  - cxr_robustness_custom_clean
  - cxr_robustness_custom_mild
  - cxr_robustness_custom_severe
metadata:
  version: "2"
