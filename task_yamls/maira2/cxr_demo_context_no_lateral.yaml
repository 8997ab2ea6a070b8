include: _demo_context_yaml
task: cxr_demo_context_no_lateral
task_alias: cxr_demo_context_no_lateral (synthetic)
settings: {without: lateral}
metadata:
  version: "2"
