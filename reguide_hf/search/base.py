"""What a search asks for, what it is told and what it ends with. No model is in sight."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass

from ..screen import Point, Size, Status, Window


@dataclass(frozen=True)
class View:
    """A request to look at `window`, scaled to `size` if one is given. Temperature 0 is greedy.

    With an `overview`, that larger window is shown beside it in the same image, and answers may point into either.
    """

    window: Window
    size: Size | None = None
    samples: int = 1
    temperature: float = 0.0
    overview: Window | None = None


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
