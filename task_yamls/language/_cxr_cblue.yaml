# The three sets that CBLUE also has, on its development splits.
group: cxr_cblue
task:
  - cxr_chip_cdn_cblue
  - cxr_cmeee_cblue
  - cxr_imcs_mrg_cblue
metadata:
  version: "2"
