include: _context_yaml
task: cxr_context_openi
dataset: openi
metadata:
  version: "2"
