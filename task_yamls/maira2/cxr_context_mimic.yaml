include: _context_yaml
task: cxr_context_mimic
dataset: mimic
metadata:
  version: "2"
