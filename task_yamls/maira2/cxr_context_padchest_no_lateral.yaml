include: _context_yaml
task: cxr_context_padchest_no_lateral
dataset: padchest
settings: {without: lateral}
metadata:
  version: "2"
