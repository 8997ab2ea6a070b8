include: _context_yaml
task: cxr_context_mimic_no_indication
dataset: mimic
settings: {without: indication}
metadata:
  version: "2"
