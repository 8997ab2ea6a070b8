"""Frozen records, signatures, errors, options and paths. It imports no other package of ours."""
