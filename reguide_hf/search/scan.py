"""For screens too large to read at once: look at every part, then look again at the best candidates."""

import math
from dataclasses import dataclass

from ..screen import Window
from .base import Answer, Search, Steps, View, check_number, check_sampling
from .vote import vote

KERNEL_SHARE = 0.015


@dataclass(frozen=True)
class Scan(Search):
    """Ask in overlapping windows, rank those that point, and take a centred second look at the best.

    Attributes:
        window: The side, in pixels, of a window that the model reads well.
        overlap: The least share of a side that neighbouring windows have in common.
        candidates: How many windows get a second look.
    """

    window: int = 1024
    overlap: float = 0.15
    samples: int = 8
    temperature: float = 1.0
    candidates: int = 3

    def __post_init__(self) -> None:
        check_number("window", self.window, 32, whole=True)
        check_number("overlap", self.overlap, 0, 0.9)
        check_sampling(self.samples, self.temperature)
        check_number("candidates", self.candidates, 1, whole=True)

    def run(self, screen: Window) -> Steps:
        sigma = (self.window * KERNEL_SHARE,) * 2
        first = yield [self._view(tile) for tile in screen.tiles(self.window, self.overlap)]
        leads = [(answers, vote(answers, sigma).point) for answers in sorted(first, key=_strength, reverse=True)]
        leads = [(answers, point) for answers, point in leads if point][: self.candidates]
        if not leads:
            return vote([answer for answers in first for answer in answers], sigma)
        second = yield [self._view(screen.around(point, (self.window, self.window))) for _, point in leads]
        return vote(max((b + a for (a, _), b in zip(leads, second, strict=True)), key=_strength), sigma)

    def _view(self, window: Window) -> View:
        return View(window, None, self.samples, self.temperature)


def _strength(answers: list[Answer]) -> tuple[float, float]:
    pointing = [answer for answer in answers if answer.point]
    return len(pointing) / len(answers), max((answer.logprob or 0 for answer in pointing), default=-math.inf)
