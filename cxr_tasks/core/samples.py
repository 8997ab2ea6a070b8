from cxr_tasks.core.records import Sample as Sample, SentImage as SentImage
