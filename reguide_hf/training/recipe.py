"""A recipe is a YAML file of settings, with a section for what is particular to a stage. Flags override it."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
import yaml
from transformers import HfArgumentParser

from ..sampling.hardware import best_cpu_dtype
from .consistency import BaselineConfig, ConsistencyConfig, train_baseline, train_consistency
from .grpo import ReinforcementConfig, train_grpo
from .supervised import SupervisedConfig, train_supervised

RECIPES = Path(__file__).parent / "recipes"


class StageKind(NamedTuple):
    config_class: Any
    train: Callable[[Any], Path]


STAGES = {
    "sft": StageKind(SupervisedConfig, train_supervised),
    "grpo": StageKind(ReinforcementConfig, train_grpo),
    "consistency": StageKind(ConsistencyConfig, train_consistency),
    "baseline": StageKind(BaselineConfig, train_baseline),
}


class Recipe:
    """`source` is a path, or the name of a shipped recipe."""

    def __init__(self, source: str | Path) -> None:
        shipped = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
        self.path = shipped.get(str(source), Path(source))
        if not self.path.is_file():
            raise FileNotFoundError(f"There is no recipe {source}. Give a YAML file, or one of: {', '.join(shipped)}.")
        with self.path.open("rb") as file:
            self.values = yaml.safe_load(file)
        if not isinstance(self.values, dict) or not all(isinstance(self.values.get(s) or {}, dict) for s in STAGES):
            raise ValueError(f"{self.path} is not a recipe. Write one `name: value` a line.")

    def config(self, stage: str, flags: Sequence[str] = ()) -> Any:
        config, unknown = self.config_and_unknown_flags(stage, flags)
        if unknown:
            raise ValueError(f"The {stage} stage has no setting {unknown[0]}. Check the spelling.")
        return config

    def config_and_unknown_flags(self, stage: str, flags: Sequence[str]) -> tuple[Any, list[str]]:
        config_class = STAGES[stage].config_class
        values = {name: value for name, value in self.values.items() if name not in STAGES}
        values |= self.values.get(stage) or {}
        if unknown := values.keys() - {field.name for field in dataclasses.fields(config_class) if field.init}:
            raise ValueError(
                f"{self.path} sets {', '.join(sorted(map(str, unknown)))}, which the {stage} stage does not have. "
                "Check the spelling, and that the recipe is for this stage."
            )
        if not torch.accelerator.is_available():
            values |= {"use_cpu": True, "bf16": values.get("bf16", False) and best_cpu_dtype() == torch.bfloat16}
        parser = HfArgumentParser(config_class, prog=f"reguide train {stage}", allow_abbrev=False)
        parser.set_defaults(**values)
        config, left = parser.parse_args_into_dataclasses(list(flags), True, look_for_args_file=False)
        config.recipe = self.path.stem
        return config, [flag for flag in left if flag.startswith("-")] or left


def train_stage(stage: str, recipe: str | Path, flags: Sequence[str] = ()) -> Path:
    """Run one stage, or continue it, and return the model's folder."""
    return STAGES[stage].train(Recipe(recipe).config(stage, flags))
