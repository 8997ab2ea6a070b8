include: _context_yaml
task: cxr_context_custom_no_lateral
dataset: custom
settings: {without: lateral}
metadata:
  version: "2"
