"""From a dataset to what a model is sent: the registry, protocols, prompts and controls."""
