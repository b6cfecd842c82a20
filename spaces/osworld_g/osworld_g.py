"""The OSWorld-G metric."""

# `evaluate` loads the first metric class that it finds here, so the base class is not imported by name.
from reguide_hf.evaluation import metric


class OSWorldG(metric.GroundingMetric):
    """Click accuracy on OSWorld-G, with its breakdown, both averages and a 95% interval."""

    benchmark = "osworld_g"
