include: _context_yaml
task: cxr_context_padchest_no_prior
dataset: padchest
settings: {without: prior}
metadata:
  version: "2"
