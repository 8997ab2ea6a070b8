include: _context_yaml
task: cxr_context_openi_no_indication
dataset: openi
settings: {without: indication}
metadata:
  version: "2"
