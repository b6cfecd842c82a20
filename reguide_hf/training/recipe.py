"""A recipe is a YAML file of a configuration's fields, which command-line flags override."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
import yaml
from transformers import HfArgumentParser

from ..sampling.hardware import best_cpu_dtype

RECIPES = Path(__file__).parent / "recipes"
Config = TypeVar("Config")


def read_recipe(config_class: type[Config], recipe: str | Path, overrides: Sequence[str] = ()) -> Config:
    """`recipe` is a path, or the name of a shipped recipe."""
    shipped = {path.stem: path for path in RECIPES.glob("*.yaml")}
    path = shipped.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise FileNotFoundError(f"There is no recipe {recipe}. Give a YAML file, or one of: {', '.join(shipped)}.")
    values = yaml.safe_load(path.read_bytes())
    if not isinstance(values, dict):
        raise ValueError(f"{path} is not a recipe. Write one `name: value` a line.")
    fields: Any = dataclasses.fields(config_class)  # type: ignore[arg-type]
    if unknown := values.keys() - {field.name for field in fields}:
        raise ValueError(
            f"{path} sets {', '.join(map(str, unknown))}, which training does not have. Check the spelling."
        )
    if not torch.accelerator.is_available():
        values |= {"use_cpu": True, "bf16": values.get("bf16", False) and best_cpu_dtype() == torch.bfloat16}
    parser = HfArgumentParser(config_class, prog="reguide train")
    parser.set_defaults(**values)
    config: Config = parser.parse_args_into_dataclasses(list(overrides), look_for_args_file=False)[0]
    return config
