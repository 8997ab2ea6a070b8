include: _demo_context_yaml
task: cxr_demo_context_no_indication
task_alias: cxr_demo_context_no_indication (synthetic)
settings: {without: indication}
metadata:
  version: "2"
