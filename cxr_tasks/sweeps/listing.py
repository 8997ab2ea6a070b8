from cxr_tasks.sweeps.reading import CONDITIONS as CONDITIONS
