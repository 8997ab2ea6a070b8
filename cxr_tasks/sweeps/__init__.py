"""Run many models on many tasks: read the file, plan, start lm_eval, collect and score."""
