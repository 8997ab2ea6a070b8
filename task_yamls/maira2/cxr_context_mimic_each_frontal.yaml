include: _context_yaml
task: cxr_context_mimic_each_frontal
dataset: mimic
settings: {each_frontal: true}
metadata:
  version: "2"
