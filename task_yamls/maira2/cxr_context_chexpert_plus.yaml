include: _context_yaml
task: cxr_context_chexpert_plus
dataset: chexpert-plus
metadata:
  version: "2"
