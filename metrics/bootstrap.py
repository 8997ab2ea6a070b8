from cxr_tasks.metrics.intervals import RESAMPLES as RESAMPLES, Patients as Patients
