include: _context_yaml
task: cxr_context_padchest
dataset: padchest
metadata:
  version: "2"
