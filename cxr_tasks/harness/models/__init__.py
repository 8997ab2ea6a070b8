"""Our own back ends for lm-eval. Stored identities hash the module and name of each class."""
