"""What a search asks for, what it is told and what it ends with. No model is in sight."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from numbers import Integral, Real

from ..screen import Point, Size, Status, Window

MAX_SAMPLES = 1024


@dataclass(frozen=True)
class View:
    """A request to look at `window`, scaled to `size` if one is given. Temperature 0 is greedy."""

    window: Window
    size: Size | None = None
    samples: int = 1
    temperature: float = 0.0


@dataclass(frozen=True)
class Answer:
    """One sample, with its point in screen pixels. `logprob` is the whole answer's, where the sampler knows it."""

    status: Status
    point: Point | None = None
    reasoning: str = ""
    logprob: float | None = None


@dataclass(frozen=True)
class Outcome:
    status: Status
    point: Point | None = None
    reasoning: str = ""
    agreement: float | None = None

    @classmethod
    def of(cls, answer: Answer) -> "Outcome":
        return cls(answer.status, answer.point, answer.reasoning)


Steps = Generator[list[View], list[list[Answer]], Outcome]
"""Yields the views it wants next, is sent each one's answers, and returns the outcome."""


class Search(ABC):
    """A strategy. Its dataclass fields are its settings."""

    @abstractmethod
    def run(self, screen: Window) -> Steps:
        """Search inside `screen`: the whole screenshot, or the caller's region."""


def check_number(name: str, value: object, least: float, most: float = math.inf, *, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value != math.inf):  # type: ignore[operator]
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} is {value!r}; give a {'whole ' if whole else ''}number {bounds}.")


def check_choice(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")


def check_sampling(samples: object, temperature: object) -> None:
    check_number("samples", samples, 1, MAX_SAMPLES, whole=True)
    check_number("temperature", temperature, 0)
