include: _demo_context_yaml
task: cxr_demo_context
task_alias: cxr_demo_context (synthetic)
metadata:
  version: "2"
