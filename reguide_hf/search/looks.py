"""Sampled looks at parts of a screen, for the searches that cut it into pieces."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from ..checks import check_number, check_sampling
from ..screen import Point, Window
from .base import Answer, Outcome, Search, View
from .vote import NEAR, vote

DENSE_SCREEN = 1.9
"""A screen whose shorter side is this many windows may be drawn at twice the size, as phones and Retina screens are."""
MAX_WINDOWS = 1024


@dataclass(frozen=True)
class Look:
    """One window's answers. At its scale, `side` screen pixels fill a readable window; the kernel is `sigma` wide."""

    window: Window
    answers: list[Answer]
    side: float
    sigma: float

    @property
    def is_readable(self) -> bool:
        return any(answer.status != "unreadable" for answer in self.answers)

    @cached_property
    def point(self) -> Point | None:
        """Where the answers that point do."""
        return self.peak([answer for answer in self.answers if answer.point])

    def peak(self, pointing: list[Answer]) -> Point | None:
        return vote(pointing, (self.sigma, self.sigma)).point if pointing else None

    def backers(self, place: Point) -> list[Answer]:
        return [
            answer for answer in self.answers if answer.point and math.dist(answer.point, place) <= NEAR * self.sigma
        ]


Looking = Generator[list[View], list[list[Answer]], list[Look]]


def blend(estimates: Sequence[tuple[Point, Look]]) -> Point:
    """The mean of several looks' points. A look's error grows with its window, as its kernel does."""
    origin, weights = estimates[0][0], [look.sigma**-2 for _, look in estimates]
    x, y = (origin[axis] + fmean([point[axis] - origin[axis] for point, _ in estimates], weights) for axis in (0, 1))
    return x, y


def nothing_found(looks: Sequence[Look]) -> Outcome:
    answers = [answer for look in looks for answer in look.answers]
    if refusal := next((answer for answer in answers if answer.status == "not_found"), None):
        return Outcome.of(refusal)
    return Outcome("not_found") if any(look.is_readable for look in looks) else Outcome.of(answers[0])


@dataclass(frozen=True)
class WindowedSearch(Search):
    """The settings that these searches share.

    Attributes:
        window: The side, in pixels, of a window that the model reads well.
        overlap: The least share of a side that neighbouring windows have in common.
        candidates: The most places that get a second look, after each pass over the screen.
        zoom: How much closer the second look is.
        accept: A place with this share of the samples ends the search.
        doubt: A winner with a smaller share is `not_found`, and a place with under half of it gets no second look.
        refinements: Further looks at the winner, `zoom` times closer still. They sharpen it and cannot overturn it.
        bandwidth: The vote's standard deviation, as a share of a window's side.
    """

    window: int = 1024
    overlap: float = 0.15
    samples: int = 8
    temperature: float = 1.0
    candidates: int = 3
    zoom: float = 1.5
    accept: float = 0.8
    doubt: float = 0.0
    refinements: int = 0
    bandwidth: float = 0.02

    def __post_init__(self) -> None:
        check_number("window", self.window, 64, whole=True)
        check_number("overlap", self.overlap, 0, 0.9)
        check_sampling(self.samples, self.temperature)
        check_number("candidates", self.candidates, 1, whole=True)
        check_number("zoom", self.zoom, 1, 16)
        check_number("accept", self.accept, 0, 1)
        check_number("doubt", self.doubt, 0, 1)
        check_number("refinements", self.refinements, 0, 16, whole=True)
        check_number("bandwidth", self.bandwidth, 1e-6, 1)

    def sweep_sides(self, screen: Window) -> tuple[int, ...]:
        """A dense screen is first covered with windows of twice the side, of which there are far fewer."""
        strips = (Window(0, 0, length, 1).tiles(self.window, self.overlap) for length in screen.size)
        if (count := math.prod(map(len, strips))) > MAX_WINDOWS:
            raise ValueError(
                f"Covering {screen.size[0]}x{screen.size[1]} would take {count:,} windows, and the limit is "
                f"{MAX_WINDOWS:,}. Raise window, lower overlap, or give a region."
            )
        return (2 * self.window, self.window) if min(screen.size) >= DENSE_SCREEN * self.window else (self.window,)

    def look(self, windows: list[Window], side: float) -> Looking:
        """Show the windows, all of one size, at the scale at which `side` fills a readable window."""
        width, height = (max(1, round(length * self.window / max(1, int(side)))) for length in windows[0].size)
        replies = yield [View(window, (width, height), self.samples, self.temperature) for window in windows]
        return [
            Look(window, answers, side, side * self.bandwidth) for window, answers in zip(windows, replies, strict=True)
        ]

    def look_at(self, screen: Window, point: Point, side: float) -> Looking:
        return self.look([screen.around(point, (side, side))], side)
