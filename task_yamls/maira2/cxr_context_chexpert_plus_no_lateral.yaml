include: _context_yaml
task: cxr_context_chexpert_plus_no_lateral
dataset: chexpert-plus
settings: {without: lateral}
metadata:
  version: "2"
