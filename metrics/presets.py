from cxr_tasks.metrics.catalogue import PRESETS as PRESETS
