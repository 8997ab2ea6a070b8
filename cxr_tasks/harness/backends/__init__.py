"""What we know of each kind of lm-eval back end: how to load, check and ask it."""
