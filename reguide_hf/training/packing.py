"""All questions about a view in one row, so that its image is encoded and read once."""

from typing import Any

import torch

from ..sampling.attention import as_bias
from ..sampling.prompts import Prompter, end_tokens
from .lessons import OFFSETS, Lesson, Question

ROW_MULTIPLE = 32
NO_LABEL = -100


class PackedLessonCollator:
    """Packs one lesson as the shared head and then each question, which sees the head and itself only.

    The answer's tokens and the end of the turn carry loss; `logits_to_keep` lists the positions that predict them,
    and `labels` has a row of equally good tokens for each.
    With a `tower`, the frozen vision tower runs here, in the data loader's worker, beside the training step.
    """

    def __init__(self, model: Any, prompter: Prompter, tower: torch.nn.Module | None = None) -> None:
        self.model, self.prompter, self.tower = model, prompter, tower
        self.end_of_turn = end_tokens(model, prompter.tokenizer)[0]

    def __call__(self, lessons: list[Lesson]) -> dict[str, torch.Tensor]:
        (lesson,) = lessons
        prompts = [self.prompter.split(question.instruction, lesson.view.size) for question in lesson.questions]
        if len({head_text for head_text, _ in prompts}) > 1:
            raise ValueError("This family puts the instruction before the image. Train with one that puts it after.")
        head = self.prompter.head(self.model, prompts[0][0], lesson.view)
        tokens: list[int] = head.input_ids[0].tolist()
        owners = [0] * len(tokens)
        offsets: list[int] = []
        predicting: list[int] = []
        labels: list[list[int]] = []
        for owner, ((_, tail), question) in enumerate(zip(prompts, lesson.questions, strict=True), 1):
            answer_tokens = self.prompter.tokens(question.answer)
            tokens += tail + answer_tokens
            owners += [owner] * (len(tail) + len(answer_tokens))
            offsets += range(len(tail) + len(answer_tokens))
            predicting += range(len(tokens) - len(answer_tokens) - 1, len(tokens))
            labels += self._labels(question)

        # Few distinct lengths, since the CPU's matrix library compiles a kernel for each.
        padding = -len(tokens) % ROW_MULTIPLE
        tokens += [self.end_of_turn] * padding
        offsets += [0] * padding
        owner_of = torch.tensor(owners + [-1] * padding)
        visible = ((owner_of[:, None] == owner_of) | (owner_of == 0)).tril()
        positions = (torch.tensor(offsets) + head.next_position).expand(*head.position_ids.shape[:-1], -1)
        return {
            "input_ids": torch.tensor([tokens]),
            "position_ids": torch.cat([head.position_ids, positions], dim=-1),
            "attention_mask": as_bias(visible, self.model.dtype)[None, None],
            "logits_to_keep": torch.tensor(predicting),
            "labels": torch.tensor([row + [NO_LABEL] * (len(OFFSETS) - len(row)) for row in labels]),
            **self._image_inputs(head.image_inputs),
        }

    def _labels(self, question: Question) -> list[list[int]]:
        """For each token of the answer, what the variants that agree with it so far have in its place."""
        texts = {question.answer}.union(*question.variants)
        tokens = {text: [*self.prompter.tokens(text), self.end_of_turn] for text in texts}
        groups = [[tokens[text] for text in group] for group in question.variants or ([question.answer],)]
        labels = []
        for place, token in enumerate(tokens[question.answer]):
            # A token belongs to x or to y, so at most one group disagrees about it.
            labels.append(max(([variant[place] for variant in group] for group in groups), key=lambda g: len(set(g))))
            groups = [[variant for variant in group if variant[place] == token] for group in groups]
        return labels

    @torch.no_grad()
    def _image_inputs(self, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        if self.tower is None:
            return inputs
        return {"tower_output": self.tower(inputs["pixel_values"][0].to(self.model.dtype)).last_hidden_state}
