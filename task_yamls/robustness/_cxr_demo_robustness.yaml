# The same studies, clean and under two synthetic mixtures of defects.
group: cxr_demo_robustness
task:
  - cxr_demo_robustness_clean
  - cxr_demo_robustness_mild
  - cxr_demo_robustness_severe
metadata:
  version: "2"
