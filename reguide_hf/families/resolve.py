"""Which family a checkpoint belongs to. A checkpoint that cannot be placed is refused, never guessed at."""

from .family import Family
from .table import FAMILIES

# Architectures whose known checkpoints all answer in one frame.
BY_ARCHITECTURE = {"qwen2_5_vl": "qwen2.5-vl", "qwen3_vl": "qwen3-vl", "qwen3_vl_moe": "qwen3-vl"}


def get_family(family: str | Family) -> Family:
    if isinstance(family, Family):
        return family
    if family not in FAMILIES:
        raise ValueError(f"There is no family {family!r}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[family]


def infer_family(model_id: str, model_type: str | None) -> Family:
    """For a checkpoint that was given no family and has saved none."""
    if model_type in BY_ARCHITECTURE:
        return FAMILIES[BY_ARCHITECTURE[model_type]]
    raise ValueError(
        f"Cannot tell in which coordinate frame {model_id or 'this model'} ({model_type}) answers. "
        f"Pass family= (--family) with one of: {', '.join(FAMILIES)}."
    )
