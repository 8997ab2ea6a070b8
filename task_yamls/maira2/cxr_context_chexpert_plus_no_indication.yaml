include: _context_yaml
task: cxr_context_chexpert_plus_no_indication
dataset: chexpert-plus
settings: {without: indication}
metadata:
  version: "2"
