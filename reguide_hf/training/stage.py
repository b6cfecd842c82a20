"""What every stage of training has in common: its rows, its folder, resuming, and what it leaves behind."""

import json
import shutil
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed
from transformers.trainer_utils import get_last_checkpoint

from ..data.rows import load_rows
from ..files import write_json
from ..hub.publish import push_model
from ..hub.records import CURVES_FILE, TRAINING_FILE
from ..hub.settings import save_adapter_settings
from ..hub.upload import open_repo, with_owner
from ..sampling.prompts import Prompter
from .callbacks import Curves, SaveGroundingSettings, Validation
from .models import Start, is_sharded
from .rows import checked_rows, digest_of, hold_out, in_windows

STARTED = "started.json"
# What a model card may say of a run. Anything else could hold a path or a key.
RECORDED = (
    *("algorithm", "learning_rate", "lr_scheduler_type", "rows_per_step", "num_generations", "beta", "crops"),
    *("crop_ratios", "lessons", "mosaics", "neurons", "window", "max_pixels", "seed"),
)


class Stage:
    """Checks the rows and the output folder at once, before any weights are loaded."""

    def __init__(self, name: str, config: Any) -> None:
        self.name, self.config, self.folder = name, config, Path(config.output_dir)
        # The trainer's own upload would be public, and would take logs and completions along.
        self.repo, config.push_to_hub = repo_to_push_to(config), False
        self.start = Start.of(config)
        self.prompter = Prompter(self.start.processor(), self.start.family)
        source = {"split": config.dataset_train_split, "image_root": config.image_root, "limit": config.max_rows}
        rows = load_rows(config.dataset_name, trust_paths=config.trust_paths, seed=config.seed, **source)
        rows = checked_rows(rows, self.start.family)
        rows = in_windows(rows, config.window, config.seed) if config.window else rows
        self.rows, self.validation = hold_out(rows, config.validation_rows, config.seed)
        if config.validation_rows and not len(self.validation):
            warnings.warn("There are fewer than ten screenshots, so none is held out for validation.", stacklevel=2)
        with config.main_process_first(local=False):
            self.checkpoint = self._claim_folder()

    def model(self) -> Any:
        set_seed(self.config.seed)
        model = self.start.model(self.config)
        if self.repo and hasattr(model, "peft_config") and Path(self.start.base).is_dir():
            raise ValueError(
                f"An adapter on the folder {self.start.base} could not be loaded from the Hub. Drop --push_to_hub, and "
                "afterwards run `reguide push model --merge`."
            )
        return model

    def train(self, trainer: Any, validation_set: Any = None) -> Path:
        """Train, from the newest checkpoint if there is one, and leave the model in the output folder.

        Args:
            validation_set: The held-out rows in the trainer's own form, for a model that only it can drive.
        """
        trainer.create_model_card = lambda *_, **__: None  # `reguide push` writes the card
        trainer.add_callback(SaveGroundingSettings(self.prompter.family))
        if len(self.validation) and not is_sharded(trainer):
            trainer.add_callback(Validation(trainer, self.prompter, self.validation))
        elif len(self.validation) and validation_set is not None:
            trainer.eval_dataset, trainer.args.eval_strategy = validation_set, "steps"
            trainer.args.eval_steps = trainer.args.eval_steps or trainer.args.save_steps
        elif len(self.validation):
            warnings.warn("Sharded weights cannot be validated here. Run `reguide eval` on a checkpoint.", stacklevel=2)
        trainer.add_callback(Curves())
        started = time.perf_counter()
        trainer.train(resume_from_checkpoint=self.checkpoint)
        if "ref" in getattr(trainer.model, "peft_config", {}):  # TRL's frozen copy of a continued adapter
            trainer.model.delete_adapter("ref")
        trainer.save_model()
        if trainer.is_world_process_zero():
            if hasattr(trainer.model, "peft_config") and not is_sharded(trainer):
                self._save_compact_adapter(trainer.model, self.folder / "adapter")
                if (self.folder / CURVES_FILE).exists():
                    shutil.copy(self.folder / CURVES_FILE, self.folder / "adapter")
            self._conclude(trainer.state.global_step, time.perf_counter() - started)
        trainer.accelerator.wait_for_everyone()
        return self.folder

    def finish_without_trainer(self, adapted_model: Any, steps: int, seconds: float) -> Path:
        self._save_compact_adapter(adapted_model, self.folder)
        self._conclude(steps, seconds)
        return self.folder

    def _claim_folder(self) -> str | None:
        """The checkpoint to resume from. A folder that holds another run's work is refused."""
        identity = {
            "stage": self.name,
            "rows": digest_of(self.rows),
            "model": [self.start.base, self.start.adapter],
            "family": [self.start.family.name, self.start.family.max_pixels],
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        file, checkpoint = self.folder / STARTED, get_last_checkpoint(self.folder)
        if self.config.resume_from_checkpoint not in (None, True, "true", "True"):
            checkpoint = self.config.resume_from_checkpoint
        elif checkpoint or any(self.folder.glob("*.safetensors")):
            before = json.loads(file.read_bytes()) if file.exists() else {}
            if changed := [name for name, now in identity.items() if before.get(name) != now]:
                raise ValueError(
                    f"{self.folder} holds a model that was trained with other {' and '.join(changed)}. Choose a new "
                    "output_dir, or name a checkpoint with --resume_from_checkpoint."
                )
            # A kill can leave the newest checkpoint half written. Its state is the last file to be saved.
            whole = sorted(self.folder.glob("checkpoint-*/trainer_state.json"), key=_step_of)
            checkpoint = str(whole[-1].parent) if whole else None
        if self.config.should_save:
            write_json(file, identity)
        return checkpoint

    def _save_compact_adapter(self, model: Any, folder: Path) -> None:
        """A copy to hand on: half the size, and with no logs or checkpoints beside it."""
        weights = {name: w.to(torch.bfloat16) for name, w in model.named_parameters() if ".default" in name}
        model.save_pretrained(folder, state_dict=weights)
        save_adapter_settings(self.prompter.family, folder)

    def _conclude(self, steps: int, seconds: float) -> None:
        self._record(steps, seconds)
        if self.repo:
            private = self.config.hub_private_repo is not False
            push_model(self.folder, self.repo, private=private, token=self.config.hub_token)

    def _record(self, steps: int, seconds: float) -> None:
        """Add this stage to the history of the model that it started from."""
        earlier = Path(self.start.adapter or self.start.base, TRAINING_FILE)
        stages = json.loads(earlier.read_bytes())["stages"] if earlier.is_file() else []
        base, settings = Path(self.start.base), self.config.to_dict()
        stage = {
            "stage": self.name,
            "recipe": self.config.recipe,
            "base_model": base.name if base.is_dir() else self.start.base,
            "dataset": Path(self.config.dataset_name).name,
            "rows": len(self.rows),
            "steps": steps,
            "seconds": None if self.checkpoint else round(seconds),
            "settings": {name: settings[name] for name in RECORDED if settings.get(name) is not None},
        }
        for folder in filter(Path.is_dir, (self.folder / "adapter", self.folder)):
            write_json(folder / TRAINING_FILE, {"stages": [*stages, stage]})


def repo_to_push_to(config: Any) -> str | None:
    """Opened now, so that a missing login or a public repo does not come to light after the training."""
    if not (config.push_to_hub and config.should_save):
        return None
    repo = with_owner(config.hub_model_id or Path(config.output_dir).resolve().name, config.hub_token, dry_run=False)
    open_repo(repo, "model", config.hub_private_repo is not False, config.hub_token)
    return repo


def _step_of(state_file: Path) -> int:
    return int(state_file.parent.name.removeprefix("checkpoint-"))
