include: _context_yaml
task: cxr_context_mimic_no_lateral
dataset: mimic
settings: {without: lateral}
metadata:
  version: "2"
