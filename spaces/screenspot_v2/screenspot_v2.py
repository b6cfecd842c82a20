"""The ScreenSpot-v2 metric."""

# `evaluate` loads the first metric class that it finds here, so the base class is not imported by name.
from reguide_hf.evaluation import metric


class ScreenSpotV2(metric.GroundingMetric):
    """Click accuracy on ScreenSpot-v2, with its breakdown, both averages and a 95% interval."""

    benchmark = "screenspot_v2"
