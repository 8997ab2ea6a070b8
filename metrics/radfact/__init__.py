"""RadFact (Bannur et al. 2024): how much of each report the other one entails, and where."""

from cxr_tasks.metrics.radfact.assessment import assess
from cxr_tasks.metrics.radfact.llm import LlmChecker
from cxr_tasks.metrics.radfact.nli import NliChecker

__all__ = ["LlmChecker", "NliChecker", "assess"]
