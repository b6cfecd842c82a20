"""The Multimodal-Mind2Web metric."""

# `evaluate` loads the first metric class that it finds here, so the base class is not imported by name.
from reguide_hf.evaluation import metric


class Mind2Web(metric.Mind2WebMetric):
    """Element accuracy, operation F1 and step success on Multimodal-Mind2Web, as UGround scores it."""
