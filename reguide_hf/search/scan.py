"""For screens too large to read at once: look at every part, then look again at the best candidates."""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from statistics import fmean

from ..checks import check_number, check_sampling
from ..screen import Point, Window
from .base import Answer, Search, Steps, View
from .vote import NEAR, vote

DENSE_SCREEN = 1.9
"""A screen whose shorter side is this many windows may be drawn at twice the size, as phones and Retina screens are."""


@dataclass(frozen=True)
class Look:
    """One window's answers, the vote's standard deviation at its scale, and where those that point do."""

    answers: list[Answer]
    sigma: float
    point: Point | None

    @classmethod
    def of(cls, answers: list[Answer], sigma: float) -> "Look":
        pointing = [answer for answer in answers if answer.point]
        return cls(answers, sigma, vote(pointing, (sigma, sigma)).point if pointing else None)


class Candidate:
    """A place, and the looks at it, from the widest to the closest."""

    def __init__(self, *looks: Look) -> None:
        self.looks = [look for look in looks if any(answer.status != "unreadable" for answer in look.answers)]
        self.answers = [answer for look in reversed(self.looks) for answer in look.answers]
        self.sigma = looks[0].sigma
        latest = [look.point for look in looks if look.point][-1]
        # The looks that agree with the latest are averaged. A look's error grows with its window, as its kernel does.
        near = [(look.point, look.sigma**-2) for look in looks if look.point and self.is_near(look.point, latest)]
        weights = [weight for _, weight in near]
        x, y = (latest[axis] + fmean([point[axis] - latest[axis] for point, _ in near], weights) for axis in (0, 1))
        self.point = (x, y)
        self.backers = [answer for answer in self.answers if answer.point and self.is_near(answer.point, self.point)]
        self.support = len(self.backers) / len(self.answers)

    def is_near(self, point: Point, other: Point) -> bool:
        return math.dist(point, other) <= NEAR * self.sigma

    def rank(self) -> tuple[float, float]:
        """The share of samples that point there, which refusals lower, and then the best likelihood among them."""
        return self.support, max((answer.logprob or 0 for answer in self.backers), default=-math.inf)


@dataclass(frozen=True)
class Scan(Search):
    """Ask in overlapping windows, rank the places pointed at, and take a centred, closer look at the best.

    A dense screen is first scanned with windows of twice the side, of which there are far fewer.

    Attributes:
        window: The side, in pixels, of a window that the model reads well.
        overlap: The least share of a side that neighbouring windows have in common.
        candidates: The most places that get a second look.
        zoom: How much closer the second look is.
        accept: A place on which this share of both looks' samples agrees ends the search.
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
    refinements: int = 0
    bandwidth: float = 0.02

    def __post_init__(self) -> None:
        check_number("window", self.window, 64, whole=True)
        check_number("overlap", self.overlap, 0, 0.9)
        check_sampling(self.samples, self.temperature)
        check_number("candidates", self.candidates, 1, whole=True)
        check_number("zoom", self.zoom, 1, 16)
        check_number("accept", self.accept, 0, 1)
        check_number("refinements", self.refinements, 0, 16, whole=True)
        check_number("bandwidth", self.bandwidth, 1e-6, 1)

    def run(self, screen: Window) -> Steps:
        dense = min(screen.size) >= DENSE_SCREEN * self.window
        checked: list[tuple[Candidate, float]] = []
        for side in (2 * self.window, self.window) if dense else (self.window,):
            looks = yield from self._look(screen.tiles(side, self.overlap), side)
            for lead in self._leads(looks):
                second = yield from self._look_at(screen, lead.point, side / self.zoom)
                checked.append((Candidate(*lead.looks, second), side / self.zoom))
                if checked[-1][0].support >= self.accept:
                    break
            if checked and checked[-1][0].support >= self.accept:
                break
        if not checked:
            return vote([answer for look in looks for answer in look.answers], (1, 1))

        best, closer = max(checked, key=lambda entry: entry[0].rank())
        outcome = vote(best.answers, (best.sigma, best.sigma))
        if outcome.point is None:
            return outcome
        agreement = best.support if len(best.answers) > 1 else None
        for _ in range(self.refinements):
            closer = max(closer, self.window) / self.zoom**2
            look = yield from self._look_at(screen, best.point, closer)
            if look.point and best.is_near(look.point, best.point):
                best = Candidate(*best.looks, look)
        return replace(outcome, point=best.point, agreement=agreement)

    def _leads(self, looks: list[Look]) -> list[Candidate]:
        """The best places, each once, although overlapping windows may both have found it."""
        leads: list[Candidate] = []
        for lead in sorted((Candidate(look) for look in looks if look.point), key=Candidate.rank, reverse=True):
            if not any(lead.is_near(lead.point, other.point) for other in leads):
                leads.append(lead)
        return leads[: self.candidates]

    def _look_at(self, screen: Window, point: Point, side: float) -> Generator[list[View], list[list[Answer]], Look]:
        (look,) = yield from self._look([screen.around(point, (side, side))], side)
        return look

    def _look(self, windows: list[Window], side: float) -> Generator[list[View], list[list[Answer]], list[Look]]:
        """Show the windows, all of one size, at the scale at which `side` fills a readable window."""
        width, height = (max(1, round(length * self.window / int(side))) for length in windows[0].size)
        replies = yield [View(window, (width, height), self.samples, self.temperature) for window in windows]
        return [Look.of(answers, side * self.bandwidth) for answers in replies]
