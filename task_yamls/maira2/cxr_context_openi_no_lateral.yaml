include: _context_yaml
task: cxr_context_openi_no_lateral
dataset: openi
settings: {without: lateral}
metadata:
  version: "2"
