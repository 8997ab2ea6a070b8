include: _context_yaml
task: cxr_context_custom
dataset: custom
metadata:
  version: "2"
