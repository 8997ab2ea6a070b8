include: _context_yaml
task: cxr_context_mimic_no_prior
dataset: mimic
settings: {without: prior}
metadata:
  version: "2"
