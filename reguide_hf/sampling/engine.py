"""The fast local sampler: encode and prefill a view once, then decode all of its samples together."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import torch
from PIL import Image

from .attention import use_attention
from .base import Completion, Request
from .branches import SampleTree
from .kv import Step, ViewCache, ViewMemory
from .prompts import Prompter, end_tokens

ARCHITECTURES = {"qwen2_vl", "qwen2_5_vl", "qwen3_vl", "idefics3", "smolvlm"}
# What is decoded together is limited in samples and in the pixels of its views. One request always goes.
WAVE_SAMPLES = 128
WAVE_PIXELS = 16_000_000


@dataclass
class Job:
    request: Request
    view_key: Hashable
    head_text: str
    tail: list[int]
    completions: list[Completion] = field(default_factory=list)


class ViewDecoder:
    """The live samples on one view, and which of the view's slots each of them may see."""

    def __init__(self, memory: ViewMemory, trees: list[SampleTree]) -> None:
        memory.rewind()
        self.memory, self.trees = memory, trees
        self._visible = torch.empty(0, 0, dtype=torch.bool)  # (branches of the last step, slots after the head)
        self._counts: list[int] = []  # each tree's branches in the last step

    def feed(self, step: Step) -> tuple[list[int], list[int], list[int]]:
        """Add the next tokens to `step`. Returns them, their positions, and the places in the step that need logits."""
        start, first = self.memory.next_position, step.width
        if not self._counts:
            tails = [tree.prompt_tail for tree in self.trees]
            tokens = [token for tail in tails for token in tail]
            positions = [start + offset for tail in tails for offset in range(len(tail))]
            visible = torch.block_diag(*(torch.ones(len(tail), len(tail), dtype=torch.bool).tril() for tail in tails))
            wanted = (torch.tensor([len(tail) for tail in tails]).cumsum(0) - 1).tolist()
        else:
            tokens, positions, parents, offset = [], [], [], 0
            for tree, count in zip(self.trees, self._counts, strict=True):
                for branch in tree.branches:
                    tokens.append(branch.tokens[-1])
                    positions.append(start + len(tree.prompt_tail) + len(branch.tokens) - 1)
                    parents.append(offset + branch.parent)
                offset += count
            visible = torch.cat([self._visible[parents], torch.eye(len(tokens), dtype=torch.bool)], dim=1)
            wanted = list(range(len(tokens)))
        step.add(self.memory, visible)
        self._visible, self._counts = visible[wanted], [len(tree.branches) for tree in self.trees]
        return tokens, positions, [first + place for place in wanted]


class SharedPrefixSampler:
    """Drives a transformers model through its public forward, with attention that reads a `Step`.

    Args:
        cache_bytes: Views are kept between calls up to this size. Leave it at 0 unless the weights are frozen.
    """

    def __init__(self, model: Any, prompter: Prompter, cache_bytes: int = 0) -> None:
        self.model, self.prompter, self.family = model, prompter, prompter.family
        self.cache = ViewCache(cache_bytes)
        self._end_tokens = end_tokens(model, prompter.tokenizer)
        self._lock = threading.Lock()
        use_attention(model)

    @staticmethod
    def supports(model: Any) -> bool:
        layer_types = getattr(model.config.get_text_config(), "layer_types", None) or []
        return model.config.model_type in ARCHITECTURES and set(layer_types) <= {"full_attention"}

    def sample(self, requests: Sequence[Request]) -> list[list[Completion]]:
        with self._lock, torch.inference_mode():
            jobs = self._jobs(requests)
            try:
                for wave in _waves(jobs):
                    self.cache.trim(keep=wave[0].view_key)
                    self._run(wave)
            finally:
                self.cache.trim()
        return [job.completions for job in jobs]

    def _jobs(self, requests: Sequence[Request]) -> list[Job]:
        # The key holds the pixels, because images of one size have the same token ids.
        views = {id(request.view): request.view for request in requests}
        digests = {key: (view.size, hashlib.sha256(view.tobytes()).digest()) for key, view in views.items()}
        jobs = []
        for request in requests:
            head_text, tail = self.prompter.split(request.instruction, request.view.size)
            jobs.append(Job(request, (digests[id(request.view)], head_text), head_text, tail))
        return jobs

    def _run(self, wave: list[Job]) -> None:
        trees = [SampleTree(job.request, self.prompter, job.tail, self._end_tokens) for job in wave]
        by_view: dict[Hashable, list[SampleTree]] = defaultdict(list)
        for job, tree in zip(wave, trees, strict=True):
            by_view[job.view_key].append(tree)
        for job in wave:
            memory = self.cache.get(job.view_key) or self._prefill(job.head_text, job.request.view)
            self.cache.put(job.view_key, memory)
        self._decode([ViewDecoder(self.cache.get(key), view_trees) for key, view_trees in by_view.items()])
        for job, tree in zip(wave, trees, strict=True):
            job.completions = tree.completions

    def _prefill(self, head_text: str, view: Image.Image) -> ViewMemory:
        head = self.prompter.head(self.model, head_text, view)
        inputs = {name: tensor.to(self.model.device) for name, tensor in head.image_inputs.items()}
        features = self.model.model.get_image_features(**inputs, return_dict=True)
        memory, step = ViewMemory(head), Step(self.model.dtype, self.model.device)
        step.add_head(memory)
        self._forward(self.model.model, step, head.input_ids, head.position_ids, mm_encoder_outputs={"image": features})
        return memory

    def _decode(self, decoders: list[ViewDecoder]) -> None:
        axes = decoders[0].memory.position_axes
        while decoders := [decoder for decoder in decoders if any(tree.branches for tree in decoder.trees)]:
            step = Step(self.model.dtype, self.model.device)
            fed = [decoder.feed(step) for decoder in decoders]
            tokens, positions, wanted = (torch.tensor([*chain(*column)]) for column in zip(*fed, strict=True))
            logits = self._forward(
                self.model, step, tokens[None], positions.expand(*axes, -1), logits_to_keep=wanted
            ).logits[0]
            trees = [tree for decoder in decoders for tree in decoder.trees if tree.branches]
            for tree, rows in zip(trees, logits.split([len(tree.branches) for tree in trees]), strict=True):
                tree.grow(rows)

    def _forward(self, module: Any, step: Step, tokens: torch.Tensor, positions: torch.Tensor, **inputs: Any) -> Any:
        # The step has the real masks. Any four-dimensional one keeps transformers from building its own.
        unused_mask = torch.empty(1, 1, 0, 0, device=step.device)
        return module(
            input_ids=tokens.to(step.device),
            position_ids=positions.to(step.device),
            attention_mask=unused_mask,
            use_cache=False,
            step=step,
            **inputs,
        )


def _waves(jobs: list[Job]) -> Iterator[list[Job]]:
    """Batches of bounded size, with the jobs of a view next to each other."""
    by_view = defaultdict(list)
    for job in jobs:
        by_view[job.view_key].append(job)
    wave: list[Job] = []
    for job in (job for view_jobs in by_view.values() for job in view_jobs):
        grown = [*wave, job]
        pixels = {other.view_key: other.request.view.width * other.request.view.height for other in grown}
        if wave and (
            sum(other.request.samples for other in grown) > WAVE_SAMPLES or sum(pixels.values()) > WAVE_PIXELS
        ):
            yield wave
            grown = [job]
        wave = grown
    if wave:
        yield wave
