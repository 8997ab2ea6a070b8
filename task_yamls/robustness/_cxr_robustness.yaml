# The same studies, clean and under two synthetic mixtures of defects.
group: cxr_robustness
task:
  - cxr_robustness_openi_clean
  - cxr_robustness_openi_mild
  - cxr_robustness_openi_severe
metadata:
  version: "2"
