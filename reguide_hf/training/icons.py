"""Teaches SmolVLM's vision tower to name icons.

The connector sums sixteen patches into one token, and a small icon is lost in that sum. A patch alone shows it clearly.
So the least used neurons of two tower layers become icon detectors, which write the icon's words into the patch. They
are fitted to stored activations, with no pass through the language model, and kept as part of the LoRA adapter.
"""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from peft import get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from torch.nn.functional import dropout, normalize
from tqdm.auto import trange
from transformers import TrainingArguments

from ..checks import check_number
from ..sampling.attention import use_attention
from ..sampling.hardware import map_over_cores
from ..sampling.prompts import Prompter
from .mosaics import Mosaics
from .options import GroundingOptions, option
from .stage import Stage

# How strongly a layer writes, against the length of its output. The middle of the tower sees shapes best, but only the
# last layer is heard over what that layer adds itself.
MIDDLE_LOUDNESS, LAST_LOUDNESS = 0.5, 1.3
RIDGE = 0.05
NEAR_PATCHES, ANY_PATCHES = 384, 640


@dataclass
class IconConfig(GroundingOptions, TrainingArguments):
    mosaics: int = option(300, "Tiles of icons for each layer.")
    neurons: int = option(256, "Neurons taken over in each layer.")
    max_steps: int = 2000
    learning_rate: float = 3e-3
    weight_decay: float = 0.1

    def __post_init__(self) -> None:
        for name in ("mosaics", "neurons", "max_steps"):
            check_number(name, getattr(self, name), 1, whole=True)
        super().__post_init__()
        if self.world_size > 1:
            raise ValueError("This stage runs in one process. Start it without `accelerate launch`.")


def train_icons(config: IconConfig) -> Path:
    stage, started = Stage("icons", config), time.perf_counter()
    model = stage.model()
    if (
        model.config.model_type not in ("idefics3", "smolvlm")
        or not stage.start.adapter
        or not stage.prompter.family.tile
    ):
        raise ValueError("This stage continues an adapter on SmolVLM with a family of one tile, such as mini.")
    vision = model.config.vision_config
    mosaics = Mosaics(stage.rows, vision.image_size, vision.patch_size)
    layers = {vision.num_hidden_layers // 2: MIDDLE_LOUDNESS, vision.num_hidden_layers - 1: LAST_LOUDNESS}
    model = _with_tower_layers(model, list(layers), config.neurons).eval().to(config.device)
    base, rng = model.get_base_model(), random.Random(config.seed)
    use_attention(base)
    words = _as_patches(base.model, _word_vectors(base, stage.prompter, mosaics.phrases))
    for number, loudness in layers.items():
        layer = base.model.vision_model.encoder.layers[number]
        inputs, nearness, length = _activations(base, stage.prompter, number, mosaics, config.mosaics, rng)
        with torch.no_grad():
            hidden = layer.mlp.activation_fn(layer.mlp.fc1(inputs[:: len(inputs) // 4096 + 1])).float()
            neurons = (hidden.norm(dim=0) * layer.mlp.fc2.weight.norm(dim=0)).argsort()[: config.neurons]
        bias = layer.mlp.fc1.bias[neurons].float()
        reads, scores = _fit_detectors(inputs, nearness, bias, layer.mlp.activation_fn, config)
        _take_over(layer.mlp, neurons, reads, loudness * length * words.T @ scores)
    return stage.finish_without_trainer(model, config.max_steps, time.perf_counter() - started)


def _with_tower_layers(model: Any, layers: list[int], rank: int) -> Any:
    """The same adapter, with room for the detectors."""
    config, weights = model.peft_config["default"], get_peft_model_state_dict(model)
    targets = config.target_modules
    targets = targets if isinstance(targets, str) else rf"(.*\.)?({'|'.join(sorted(targets))})"
    added = rf".*vision_model.*\.({'|'.join(map(str, layers))})\.mlp\.fc[12]"
    ranks = {"fc1": rank, "fc2": rank}
    if any("vision_model" in name for name in weights):
        raise ValueError("This adapter has already changed the vision tower. Continue it with `reguide train sft`.")
    if config.use_rslora or config.use_dora:
        raise ValueError("The detectors are written as plain LoRA weights. Use an adapter without rsLoRA or DoRA.")
    patterns = {"rank_pattern": config.rank_pattern | ranks, "alpha_pattern": config.alpha_pattern | ranks}
    widened = get_peft_model(model.unload(), replace(config, target_modules=f"{targets}|{added}", **patterns))
    set_peft_model_state_dict(widened, weights)
    return widened


@torch.no_grad()
def _word_vectors(model: Any, prompter: Prompter, phrases: list[list[str]]) -> torch.Tensor:
    """For each kind, the mean embedding of its phrases' tokens, less what all kinds have in common."""
    embeddings = model.get_input_embeddings().weight.float()
    means = torch.stack([embeddings[prompter.tokens(f" {' '.join(texts).lower()}")].mean(0) for texts in phrases])
    return normalize(means - means.mean(0))


@torch.no_grad()
def _as_patches(model: Any, words: torch.Tensor) -> torch.Tensor:
    """The patch that the connector turns most nearly into each word, wherever in a token it lies."""
    gain, width = model.vision_model.post_layernorm.weight, model.config.vision_config.hidden_size
    projection = model.connector.modality_projection.proj
    weights = projection(torch.eye(projection.in_features, dtype=gain.dtype, device=gain.device)).float()
    places = weights.view(-1, width, words.shape[1]) * gain.float()[:, None]
    gram = (places @ places.mT).mean(0)
    gram.diagonal().add_(RIDGE * gram.diagonal().mean())
    return normalize(torch.linalg.solve(gram, places.mean(0) @ words.T).T)


@torch.no_grad()
def _activations(
    model: Any, prompter: Prompter, number: int, mosaics: Mosaics, count: int, rng: random.Random
) -> tuple[torch.Tensor, torch.Tensor, float]:
    """Every patch's input to a layer's MLP, its nearness to each kind, and the usual length of the layer's output."""
    tower = model.model.vision_model

    def read(seed: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        mosaic, nearness = mosaics.draw(random.Random(seed))
        pixels = prompter.processor.image_processor(mosaic, return_tensors="pt").pixel_values[0]
        patches = torch.ones(1, *(side // mosaics.patch for side in mosaic.size), dtype=torch.bool)
        state = tower.embeddings(pixels.to(model.device, model.dtype), patches.to(model.device))
        for layer in tower.encoder.layers[: number + 1]:
            state = state + layer.self_attn(layer.layer_norm1(state))[0]
            inputs = layer.layer_norm2(state)
            state = state + layer.mlp(inputs)
        return inputs[0], nearness.to(inputs), state.float().norm(dim=-1).flatten()

    seeds = [rng.getrandbits(32) for _ in range(count)]
    parts = map_over_cores(read, seeds) if model.device.type == "cpu" else list(map(read, seeds))
    inputs, nearness, lengths = map(torch.cat, zip(*parts, strict=True))
    return inputs, nearness, float(lengths.median())


def _fit_detectors(
    inputs: torch.Tensor, nearness: torch.Tensor, bias: torch.Tensor, activation: Callable[..., Any], config: IconConfig
) -> tuple[torch.Tensor, torch.Tensor]:
    """The neurons' input weights, and each neuron's score for each kind. An adapter cannot change their `bias`."""
    whiten, device = _whitening(inputs[:: len(inputs) // 32768 + 1].float()), inputs.device
    whitened, near = inputs @ whiten.to(inputs), (nearness.amax(1) > 0.3).nonzero()[:, 0]
    reads = (torch.randn(len(bias), len(whiten), device=device) / len(whiten) ** 0.5).requires_grad_()
    scores = torch.zeros(nearness.shape[1], len(bias), device=device, requires_grad=True)
    optimizer = torch.optim.AdamW([reads, scores], weight_decay=config.weight_decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, config.learning_rate, config.max_steps, pct_start=0.1)
    for step in trange(config.max_steps, desc="Fitting icon detectors", disable=None):
        anywhere = torch.randint(len(inputs), (ANY_PATCHES,), device=device)
        batch = torch.cat([near[torch.randint(len(near), (NEAR_PATCHES,))], anywhere])
        with torch.autocast(device.type, torch.bfloat16, enabled=config.bf16):
            said = activation(dropout(whitened[batch], 0.15) @ reads.T + bias) @ scores.T
        errors = (said.float() - nearness[batch]).norm(dim=1)
        # The unsquared error silences the detectors on text. From the start, it would silence them everywhere.
        (errors.square() + step / config.max_steps * errors).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return reads.detach() @ whiten.T, scores.detach()


def _whitening(sample: torch.Tensor) -> torch.Tensor:
    """An icon shows in directions that vary little. The mean is left in, and so can stand in for a bias."""
    scales = sample.square().mean(0).rsqrt()
    values, vectors = torch.linalg.eigh((sample * scales).T @ (sample * scales) / len(sample))
    whiten: torch.Tensor = scales[:, None] * vectors * (values + RIDGE).rsqrt() @ vectors.T
    return whiten


@torch.no_grad()
def _take_over(mlp: Any, neurons: torch.Tensor, reads: torch.Tensor, writes: torch.Tensor) -> None:
    """Set the adapter so that it replaces these neurons' weights, and no others."""
    chosen = torch.nn.functional.one_hot(neurons, mlp.fc1.out_features)
    mlp.fc1.lora_A["default"].weight.copy_(reads - mlp.fc1.weight[neurons])
    mlp.fc1.lora_B["default"].weight.copy_(chosen.T)
    mlp.fc2.lora_A["default"].weight.copy_(chosen)
    mlp.fc2.lora_B["default"].weight.copy_(writes - mlp.fc2.weight[:, neurons])
