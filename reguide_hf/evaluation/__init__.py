"""Scoring, evaluation runs and their reports, and the offline agent suites."""

from .agents.runner import evaluate_agent
from .agents.steps import AgentData
from .comparison import compare_runs
from .rescoring import score_predictions, score_run
from .runner import evaluate_model
from .scoring import score

__all__ = ["AgentData", "compare_runs", "evaluate_agent", "evaluate_model", "score", "score_predictions", "score_run"]
