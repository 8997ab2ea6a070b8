include: _demo_context_yaml
task: cxr_demo_context_no_prior
task_alias: cxr_demo_context_no_prior (synthetic)
settings: {without: prior}
metadata:
  version: "2"
