"""Screenshots and their geometry. Knows nothing of models."""

from .geometry import Point, Size, Window, centre_of, hits
from .images import ImageSource, cut_view, load_image
from .status import Status

__all__ = ["ImageSource", "Point", "Size", "Status", "Window", "centre_of", "cut_view", "hits", "load_image"]
