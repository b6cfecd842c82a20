"""Supervised training of a LoRA adapter on data rows."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import (
    AutoModelForImageTextToText,
    AutoProcessor,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.trainer_utils import get_last_checkpoint

from ..data.rows import load_rows
from ..families import Family, get_family
from ..hub.checkpoints import adapter_settings, family_of, mini_folder
from ..hub.settings import from_settings, save_adapter_settings
from ..sampling.attention import use_attention
from ..sampling.engine import ARCHITECTURES, SharedPrefixSampler
from ..sampling.prompts import Prompter
from .lesson_collator import NO_LABEL, PackedLessonCollator
from .lessons import Lessons, LessonSettings


@dataclass
class SupervisedConfig(TrainingArguments):
    """transformers' training arguments, and what to train on. One step's batch is its gradient accumulation."""

    model_name_or_path: str = field(default="", metadata={"help": "The base model: a Hub id or a folder."})
    adapter: str | None = field(default=None, metadata={"help": "An adapter to continue: mini, a Hub id or a folder."})
    dataset_name: str = field(default="", metadata={"help": "The row file."})
    image_root: str | None = field(default=None, metadata={"help": "Where the rows' image paths start."})
    trust_paths: bool = field(default=False, metadata={"help": "Let image paths lead outside that folder."})
    family: str | None = field(default=None, metadata={"help": "The format to teach (default: the checkpoint's own)."})
    lora: dict[str, Any] = field(default_factory=dict, metadata={"help": "peft.LoraConfig's fields; recipe only."})
    lessons: dict[str, Any] = field(default_factory=dict, metadata={"help": "LessonSettings' fields; recipe only."})
    muon: bool = field(default=False, metadata={"help": "Optimise with Muon in place of --optim."})
    compile_layers: bool = field(default=False, metadata={"help": "torch.compile the text layers (needs a compiler)."})
    per_device_train_batch_size: int = 1
    remove_unused_columns: bool = False

    def __post_init__(self) -> None:
        for name in ("model_name_or_path", "dataset_name"):
            if not getattr(self, name):
                raise ValueError(f"{name} is not set. Add it to the recipe, or pass --{name}.")
        if self.max_steps < 1:
            raise ValueError("Views are drawn without end, so there are no epochs. Set max_steps.")
        if self.per_device_train_batch_size != 1:
            raise ValueError("A row already packs many questions. For a larger batch, set gradient_accumulation_steps.")
        super().__post_init__()
        if self.n_gpu > 1:
            raise ValueError("To train on several GPUs, use `accelerate launch`. To use one, set CUDA_VISIBLE_DEVICES.")


class PackedTrainer(Trainer):
    """Takes the batches of `PackedLessonCollator`. Each view weighs the same, however many questions it has."""

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        labels = inputs.pop("labels")
        with self.accelerator.autocast():
            if "tower_output" in inputs:
                features = self.model.get_base_model().model.connector(inputs.pop("tower_output"))
                inputs["mm_encoder_outputs"] = {"image": BaseModelOutputWithPooling(pooler_output=list(features))}
        logits = model(**inputs, use_cache=False).logits[0]
        given = labels != NO_LABEL
        logprobs = logits.float().log_softmax(-1).gather(1, labels.clamp(min=0))
        loss: torch.Tensor = -((logprobs * given).sum(1) / given.sum(1)).mean()
        return loss


class SaveSettings(TrainerCallback):
    """Without its family, an intermediate checkpoint would be read in its base model's frame."""

    def __init__(self, family: Family) -> None:
        self.family = family

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.should_save:
            save_adapter_settings(self.family, Path(args.output_dir, f"checkpoint-{state.global_step}"))


def train_supervised(config: SupervisedConfig) -> Path:
    """Train, continuing from the newest checkpoint in `output_dir`, and return the adapter's folder."""
    set_seed(config.seed)
    rows = load_rows(config.dataset_name, image_root=config.image_root, trust_paths=config.trust_paths)
    checkpoint = _checkpoint_to_resume(config, rows)
    model, family = _adapted_model(config)
    base = model.get_base_model()
    prompter = Prompter(AutoProcessor.from_pretrained(config.model_name_or_path), family)
    count = config.max_steps * config.gradient_accumulation_steps * config.world_size
    tower = _tower_for_workers(base, config)
    trainer = PackedTrainer(
        model,
        config,
        data_collator=PackedLessonCollator(base, prompter, tower),
        train_dataset=Lessons(rows, prompter.family, LessonSettings(**config.lessons), count, config.seed),
        callbacks=[SaveSettings(prompter.family)],
        optimizers=(_muon(model, config) if config.muon else None, None),
    )
    trainer.model_accepts_loss_kwargs = False  # so that the trainer averages over accumulated views

    output, threads = Path(config.output_dir), torch.get_num_threads()
    if tower is not None:  # each worker needs a core
        torch.set_num_threads(max(1, threads - config.dataloader_num_workers))
    try:
        trainer.train(resume_from_checkpoint=checkpoint)
    finally:
        torch.set_num_threads(threads)
    if trainer.is_world_process_zero():
        model.to(torch.bfloat16).save_pretrained(output / "adapter")
        save_adapter_settings(prompter.family, output / "adapter")
    return output / "adapter"


def _checkpoint_to_resume(config: SupervisedConfig, rows: Any) -> str | None:
    """The newest checkpoint in the output folder, provided that it was trained on these rows."""
    record = Path(config.output_dir, "rows.sha256")
    record.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(repr(rows.select_columns(["instruction", "box_xyxy"]).to_dict()).encode()).hexdigest()
    checkpoint: str | None = get_last_checkpoint(record.parent)
    if checkpoint is None:
        record.write_text(digest)
    elif not record.exists() or record.read_text() != digest:
        raise ValueError(f"{checkpoint} was trained on other rows. Choose a new output_dir; --adapter builds on it.")
    return checkpoint


def _adapted_model(config: SupervisedConfig) -> tuple[Any, Family]:
    # The adapter records its base by this name, so a folder must not be relative.
    name, folder = config.model_name_or_path, Path(config.model_name_or_path)
    dtype = torch.bfloat16 if config.bf16 else torch.float32
    base = AutoModelForImageTextToText.from_pretrained(str(folder.resolve()) if folder.is_dir() else name, dtype=dtype)
    if not SharedPrefixSampler.supports(base):  # another architecture may let packed questions see each other
        raise ValueError(
            f"A {base.config.model_type} model cannot be trained here. Use {', '.join(sorted(ARCHITECTURES))}."
        )
    use_attention(base)
    adapter = str(mini_folder()) if config.adapter == "mini" else config.adapter
    if config.family:
        family = get_family(config.family)
    else:
        family = from_settings(saved) if adapter and (saved := adapter_settings(adapter)) else family_of(base)
    if adapter:
        model = PeftModel.from_pretrained(base, adapter, is_trainable=True)
    else:
        model = get_peft_model(base, LoraConfig(**config.lora))
    if config.compile_layers:
        for layer in base.get_decoder().layers:
            layer.compile()
    return model, family


def _tower_for_workers(base: Any, config: SupervisedConfig) -> Any:
    """SmolVLM's vision tower, if it is frozen and CPU workers can run it."""
    if config.device.type != "cpu" or not config.dataloader_num_workers or not hasattr(base.model, "connector"):
        return None
    tower = base.model.vision_model
    return None if any(weight.requires_grad for weight in tower.parameters()) else tower


def _muon(model: Any, config: SupervisedConfig) -> torch.optim.Optimizer:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    return torch.optim.Muon(
        weights, config.learning_rate, weight_decay=config.weight_decay, adjust_lr_fn="match_rms_adamw"
    )
