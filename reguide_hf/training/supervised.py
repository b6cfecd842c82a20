"""Supervised training of a LoRA adapter on data rows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForImageTextToText, AutoProcessor, Trainer, TrainingArguments, set_seed
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.trainer_utils import get_last_checkpoint

from ..data.rows import load_rows
from ..families import get_family
from ..hub.settings import save_adapter_settings
from ..sampling.attention import use_attention
from ..sampling.prompts import Prompter
from .lessons import Lessons, LessonSettings
from .packing import PackedLessonCollator


@dataclass
class SupervisedConfig(TrainingArguments):
    """transformers' training arguments, and what to train on. One step's batch is its gradient accumulation."""

    model_name_or_path: str = field(default="", metadata={"help": "The base model: a Hub id or a folder."})
    dataset_name: str = field(default="", metadata={"help": "The row file."})
    family: str = field(default="mini", metadata={"help": "The prompt, frame and answer format to teach."})
    lora: dict[str, Any] = field(default_factory=dict, metadata={"help": "peft.LoraConfig's fields; recipe only."})
    lessons: dict[str, Any] = field(default_factory=dict, metadata={"help": "LessonSettings' fields; recipe only."})
    muon: bool = field(default=False, metadata={"help": "Optimise with Muon in place of --optim."})
    compile_layers: bool = field(default=False, metadata={"help": "torch.compile the text layers (needs a compiler)."})
    per_device_train_batch_size: int = 1
    remove_unused_columns: bool = False


class PackedTrainer(Trainer):
    """Takes the batches of `PackedLessonCollator`. Each view weighs the same, however many questions it has."""

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        labels = inputs.pop("labels")
        with self.accelerator.autocast():
            if "tower_output" in inputs:
                features = self.model.get_base_model().model.connector(inputs.pop("tower_output"))
                inputs["mm_encoder_outputs"] = {"image": BaseModelOutputWithPooling(pooler_output=list(features))}
        logits = model(**inputs, use_cache=False).logits[0]
        return torch.nn.functional.cross_entropy(logits.float(), labels)


def train_supervised(config: SupervisedConfig) -> Path:
    """Train, continuing from the newest checkpoint in `output_dir`, and return the adapter's folder."""
    set_seed(config.seed)
    on_cpu = config.device.type == "cpu"
    dtype = torch.bfloat16 if config.bf16 else torch.float32
    base = AutoModelForImageTextToText.from_pretrained(config.model_name_or_path, dtype=dtype)
    use_attention(base)
    prompter = Prompter(AutoProcessor.from_pretrained(config.model_name_or_path), get_family(config.family))
    count = config.max_steps * config.gradient_accumulation_steps * config.world_size
    lessons = Lessons(
        load_rows(config.dataset_name), prompter.family, LessonSettings(**config.lessons), count, config.seed
    )
    model = get_peft_model(base, LoraConfig(**config.lora))
    if config.compile_layers:
        for layer in base.get_decoder().layers:
            layer.compile()

    tower = None
    if on_cpu and config.dataloader_num_workers and hasattr(base.model, "connector"):
        tower = base.model.vision_model
        torch.set_num_threads(max(1, torch.get_num_threads() - config.dataloader_num_workers))
    optimizer = None
    if config.muon:
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        optimizer = torch.optim.Muon(
            weights, config.learning_rate, weight_decay=config.weight_decay, adjust_lr_fn="match_rms_adamw"
        )
    trainer = PackedTrainer(
        model,
        config,
        data_collator=PackedLessonCollator(base, prompter, tower),
        train_dataset=lessons,
        optimizers=(optimizer, None),
    )
    trainer.model_accepts_loss_kwargs = False  # so that the trainer averages over accumulated views
    output = Path(config.output_dir)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(output) if output.is_dir() else None)
    folder = output / "adapter"
    if trainer.is_world_process_zero():
        model.to(torch.bfloat16).save_pretrained(folder)
        save_adapter_settings(prompter.family, folder)
    return folder
