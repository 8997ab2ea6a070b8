include: _context_yaml
task: cxr_context_custom_no_prior
dataset: custom
settings: {without: prior}
metadata:
  version: "2"
