"""The task definitions. The `cxr_tasks.tasks` entry point names this package."""
