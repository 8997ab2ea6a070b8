include: _context_yaml
task: cxr_context_custom_no_indication
dataset: custom
settings: {without: indication}
metadata:
  version: "2"
