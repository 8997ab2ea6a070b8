from cxr_tasks.datasets.annotations import in_order as in_order
