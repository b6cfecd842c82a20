"""GUI grounding: a screenshot and a phrase in, the pixel to click out. Importing registers the pipeline task."""

from .data.rows import load_rows
from .families import Family
from .loading import load
from .pipeline import ReGUIDEGroundingPipeline
from .screen.drawing import draw

__all__ = ["Family", "ReGUIDEGroundingPipeline", "draw", "load", "load_rows"]
