"""The YAMLs of the tasks lie in this package. lm_eval imports it at every start: keep it empty."""
