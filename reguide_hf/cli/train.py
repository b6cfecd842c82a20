"""`reguide train`"""

import argparse
from typing import Any

from ..extras import needs_extra


def add_parser(commands: Any) -> None:
    stages = commands.add_parser("train", help="train a model").add_subparsers(required=True, metavar="STAGE")
    parser = stages.add_parser(
        "sft",
        help="train an adapter on labelled rows",
        epilog="Any field of the recipe can be overridden, as in --dataset_name ROWS --output_dir DIR --max_steps N. "
        "A rerun continues from the newest checkpoint in the output folder.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", required=True, metavar="RECIPE", help="a YAML file, or a shipped recipe: mini")
    parser.set_defaults(run=run_supervised, overrides=[])


def run_supervised(args: argparse.Namespace) -> int:
    with needs_extra("train"):
        from ..training.recipe import read_recipe
        from ..training.supervised import SupervisedConfig, train_supervised

    print(f"The adapter is in {train_supervised(read_recipe(SupervisedConfig, args.config, args.overrides))}")
    return 0
