"""A loss on where attention heads look, for a packed lesson.

The answer's digits teach a model only slowly to find its target, since they are wrong until it has. This tells a few
heads directly: a question's tokens should attend to the target's image tokens, or with no target, to none of the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from .packing import Packing


@dataclass(frozen=True)
class Gaze:
    """`wanted` marks each question's places in the head: (questions, head). `lengths` are the questions' tokens."""

    wanted: torch.Tensor
    lengths: list[int]

    def loss(self, packing: Packing, heads: Sequence[Sequence[int]]) -> torch.Tensor:
        """The mean over (layer, head) pairs, once the model has read `packing` with those layers watched."""
        start, losses = self.wanted.shape[1], []
        for layer, head in heads:
            query, key, scale = packing.seen[layer]
            asking, keys = query[head, start : start + sum(self.lengths)], key[head * len(key) // len(query), :start]
            weights = (scale * asking @ keys.T).float().softmax(-1)
            # Averaged before the logarithm, since only some of a question's tokens can know what is asked for.
            shares = torch.stack([part.mean(0) for part in weights.split(self.lengths)])
            losses.append(-((shares * self.wanted.to(shares)).sum(1) + 1e-4).log().mean())
        return torch.stack(losses).mean()
