"""ReGUIDE's training on TRL. Needs the `train` extra."""

from ..extras import needs_extra

with needs_extra("train"):
    from .callbacks import SaveGroundingSettings
    from .collection import collect_reasonings
    from .grpo_dataset import prepare_grpo_dataset
    from .grpo_trainer import SharedPrefixGRPOTrainer
    from .pairs import ConsistencyPairCollator
    from .rewards import format_reward, point_reward

__all__ = [
    "ConsistencyPairCollator",
    "SaveGroundingSettings",
    "SharedPrefixGRPOTrainer",
    "collect_reasonings",
    "format_reward",
    "point_reward",
    "prepare_grpo_dataset",
]
