"""Per kind of checkpoint: the prompt, the answer reader, the coordinate frame and the pixel budget."""

from .family import Family, Frame, Reading
from .resolve import family_by_id, get_family, infer_family, register_family
from .table import FAMILIES

__all__ = ["FAMILIES", "Family", "Frame", "Reading", "family_by_id", "get_family", "infer_family", "register_family"]
