"""Per kind of checkpoint: the prompt, the answer reader, the coordinate frame and the pixel budget."""

from .family import Family, Reading
from .resolve import get_family, infer_family
from .table import FAMILIES

__all__ = ["FAMILIES", "Family", "Reading", "get_family", "infer_family"]
