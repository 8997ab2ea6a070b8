from cxr_tasks.runs.identity import (
    cached_snapshot as cached_snapshot,
    has_weights as has_weights,
    hashes_in as hashes_in,
)
