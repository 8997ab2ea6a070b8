"""Judges: language models that answer a scorer's questions."""
