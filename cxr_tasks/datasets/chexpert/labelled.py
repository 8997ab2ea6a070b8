from cxr_tasks.datasets.chexpert import LABELS as LABELS
