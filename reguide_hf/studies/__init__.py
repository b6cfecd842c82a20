"""The papers' ablations and analyses, for any model. Pictures need matplotlib."""

from .ablation import ablate
from .attention import attention_summary
from .likelihood import likelihood_map

__all__ = ["ablate", "attention_summary", "likelihood_map"]
