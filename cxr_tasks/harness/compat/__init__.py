"""All that we use of lm-eval beyond its documented interface, apart from its back ends."""
