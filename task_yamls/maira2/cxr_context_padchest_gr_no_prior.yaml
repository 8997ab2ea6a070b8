include: _context_yaml
task: cxr_context_padchest_gr_no_prior
dataset: padchest-gr
settings: {without: prior}
metadata:
  version: "2"
