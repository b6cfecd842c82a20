"""For screens too large to read at once: look at every part, then look again at the best candidates."""

import math
from dataclasses import dataclass, replace

from ..screen import Point, Window
from .base import Steps
from .looks import Look, WindowedSearch, blend, nothing_found
from .vote import NEAR, vote


class Candidate:
    """A place, and the looks at it, from the widest to the closest."""

    def __init__(self, *looks: Look) -> None:
        self.looks = [look for look in looks if look.is_readable]
        self.answers = [answer for look in reversed(self.looks) for answer in look.answers]
        self.sigma = looks[0].sigma
        latest = [look.point for look in looks if look.point][-1]
        near = [(look.point, look) for look in reversed(looks) if look.point and self.is_near(look.point, latest)]
        self.point = blend(near)
        self.backers = [answer for answer in self.answers if answer.point and self.is_near(answer.point, self.point)]
        self.support = len(self.backers) / len(self.answers)

    def is_near(self, point: Point, other: Point) -> bool:
        return math.dist(point, other) <= NEAR * self.sigma

    def rank(self) -> tuple[float, float]:
        """The share of samples that point there, which refusals lower, and then the best likelihood among them."""
        return self.support, max((answer.logprob or 0 for answer in self.backers), default=-math.inf)


@dataclass(frozen=True)
class Scan(WindowedSearch):
    """Ask in overlapping windows, rank the places pointed at, and take a centred, closer look at the best."""

    def run(self, screen: Window) -> Steps:
        checked: list[tuple[Candidate, float]] = []
        for side in self.sweep_sides(screen):
            looks = yield from self.look(screen.tiles(side, self.overlap), side)
            for lead in self._leads(looks):
                (second,) = yield from self.look_at(screen, lead.point, side / self.zoom)
                checked.append((Candidate(*lead.looks, second), side / self.zoom))
                if checked[-1][0].support >= self.accept:
                    break
            if checked and checked[-1][0].support >= self.accept:
                break
        if not checked:
            return nothing_found(looks)

        best, closer = max(checked, key=lambda entry: entry[0].rank())
        outcome = vote(best.answers, (best.sigma, best.sigma))
        if outcome.point is None or best.support < self.doubt:
            return nothing_found(best.looks)
        agreement = best.support if len(best.answers) > 1 else None
        for _ in range(self.refinements):
            closer = max(closer, self.window) / self.zoom**2
            (look,) = yield from self.look_at(screen, best.point, closer)
            if look.point and best.is_near(look.point, best.point):
                best = Candidate(*best.looks, look)
        return replace(outcome, point=best.point, agreement=agreement)

    def _leads(self, looks: list[Look]) -> list[Candidate]:
        """The best places, each once, although overlapping windows may both have found it."""
        leads: list[Candidate] = []
        for lead in sorted((Candidate(look) for look in looks if look.point), key=Candidate.rank, reverse=True):
            if lead.support >= self.doubt / 2 and not any(lead.is_near(lead.point, other.point) for other in leads):
                leads.append(lead)
        return leads[: self.candidates]
