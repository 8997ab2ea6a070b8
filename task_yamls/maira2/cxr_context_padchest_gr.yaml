include: _context_yaml
task: cxr_context_padchest_gr
dataset: padchest-gr
metadata:
  version: "2"
