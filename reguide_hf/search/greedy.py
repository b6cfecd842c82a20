"""One look, one answer."""

from dataclasses import dataclass

from ..screen import Window
from .base import Outcome, Search, Steps, View


@dataclass(frozen=True)
class Greedy(Search):
    def run(self, screen: Window) -> Steps:
        ((answer,),) = yield [View(screen)]
        return Outcome.of(answer)
