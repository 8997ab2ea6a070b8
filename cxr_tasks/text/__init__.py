"""Reading medical prose: sentences, negation, the names of findings, JSON and reasoning marks."""
