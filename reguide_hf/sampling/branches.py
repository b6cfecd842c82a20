"""The samples of one request as a tree: samples with the same tokens so far are one branch, computed once."""

from collections import defaultdict
from dataclasses import dataclass

import torch

from .base import Completion, Request
from .prompts import Prompter


@dataclass
class Branch:
    samples: list[int]
    tokens: list[int]
    logprob: float = 0.0
    parent: int = 0
    """Its parent's place among the branches of the step before."""


class SampleTree:
    """Turns logits into tokens until every sample of a request has ended."""

    def __init__(self, request: Request, prompter: Prompter, prompt_tail: list[int], end_tokens: list[int]) -> None:
        self.request, self.prompter, self.prompt_tail, self.end_tokens = request, prompter, prompt_tail, end_tokens
        self.branches = [Branch(list(range(request.samples)), [])]
        self._ended: dict[int, Completion] = {}
        # Its own generator, so that a request's samples do not depend on what shares its batch.
        self._generator = torch.Generator().manual_seed(request.seed)

    @property
    def completions(self) -> list[Completion]:
        return [self._ended[sample] for sample in range(self.request.samples)]

    def grow(self, logits: torch.Tensor) -> None:
        """Extend every live branch by a token. `logits` is (branches, vocabulary)."""
        logits = logits.float()
        if len(self.branches[0].tokens) < self.request.min_new_tokens:
            logits[:, self.end_tokens] = -torch.inf
        probabilities = logits.softmax(-1)
        chosen = self._choose(logits, probabilities)
        logprobs = probabilities.gather(1, chosen).log()
        if logprobs.isnan().any():
            raise FloatingPointError("The model's logits are not finite. Load it with dtype bfloat16 or float32.")

        parents, self.branches = self.branches, []
        for place, (parent, tokens, scores) in enumerate(zip(parents, chosen.tolist(), logprobs.tolist(), strict=True)):
            takers = defaultdict(list)
            for sample in parent.samples:
                takers[tokens[sample]].append(sample)
            for token, samples in takers.items():
                self._keep_or_end(Branch(samples, [*parent.tokens, token], parent.logprob + scores[samples[0]], place))

    def _choose(self, logits: torch.Tensor, probabilities: torch.Tensor) -> torch.Tensor:
        """The token that each sample would take on each branch: (branches, samples)."""
        samples, temperature = self.request.samples, self.request.temperature
        if temperature == 0:
            return logits.argmax(-1, keepdim=True).expand(-1, samples)
        if temperature != 1:
            probabilities = (logits / temperature).softmax(-1)
        # Inverting the cumulative distribution needs one random number a sample; multinomial draws one a word.
        cumulative = probabilities.cumsum(-1)
        draws = 1 - torch.rand(samples, generator=self._generator).to(logits.device)
        return torch.searchsorted(cumulative, draws * cumulative[:, -1:]).clamp_(max=logits.shape[1] - 1)

    def _keep_or_end(self, branch: Branch) -> None:
        request, length = self.request, len(branch.tokens)
        ended = branch.tokens[-1] in self.end_tokens
        if not ended and request.stop_early and length >= request.min_new_tokens:
            ended = self.prompter.family.is_complete(self.prompter.decode(branch.tokens))
        if ended or length == request.max_new_tokens:
            completion = Completion(self.prompter.decode(branch.tokens), length, branch.logprob, cut_off=not ended)
            self._ended.update(dict.fromkeys(branch.samples, completion))
        else:
            self.branches.append(branch)
