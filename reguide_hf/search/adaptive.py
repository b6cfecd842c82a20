"""A search that spends looks only while the evidence is unclear."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from statistics import fmean

from ..checks import check_choice, check_number
from ..screen import Point, Window, hits
from .base import Answer, Outcome, Steps, View
from .looks import Look, WindowedSearch, blend, nothing_found
from .vote import NEAR, vote

CUT = 0.15
"""The size of a target that a window's edge may have cut, as a share of its side."""


class Evidence:
    """What all the looks so far say of a place. A look counts in proportion to how close it is."""

    def __init__(self, screen: Window) -> None:
        self.screen = screen
        self.looks: list[Look] = []
        self.checked: list[Point] = []

    def witnesses(self, place: Point) -> list[Look]:
        """The looks that could see it. One whose edge may have cut the target can only speak for it."""
        seeing = [look for look in self.looks if look.is_readable and hits(place, look.window)]
        return [
            look
            for look in seeing
            if look.backers(place) or look.window.holds(self.screen.around(place, (CUT * look.side,) * 2))
        ]

    def support(self, place: Point) -> float:
        """The weighted share of samples that point there, among the looks that could see it."""
        looks = self.witnesses(place)
        shares = [len(look.backers(place)) / len(look.answers) for look in looks]
        return fmean(shares, [1 / look.side for look in looks]) if looks else 0.0

    def is_refused(self, place: Point) -> bool:
        def balance(look: Look) -> float:
            return sum((answer.status == "found") - (answer.status == "not_found") for answer in look.answers)

        return sum(balance(look) / look.side for look in self.witnesses(place)) <= 0

    def leads(self) -> list[tuple[Point, Look]]:
        """Each look's first and second hypothesis, unless a closer look has been centred on it."""
        found = []
        for look in self.looks:
            if look.point:
                others = [answer for answer in look.answers if answer.point and answer not in look.backers(look.point)]
                found += [(place, look) for place in (look.point, look.peak(others)) if place]
        return [
            (place, look)
            for place, look in found
            if all(math.dist(place, other) > NEAR * look.sigma for other in self.checked)
        ]

    def sharpened(self, place: Point) -> Point:
        """The mean of the looks that agree with the closest one that points there."""
        looks = sorted(self.witnesses(place), key=lambda look: -look.side)[::-1]  # of equals, the latest first
        estimates: list[tuple[Point, Look]] = []
        for look in looks:
            if peak := look.peak(look.backers(estimates[0][0] if estimates else place)):
                estimates.append((peak, look))
        return blend(estimates) if estimates else place

    def best(self) -> Point | None:
        return max(filter(self.support, self.checked), key=self.support, default=None)


@dataclass(frozen=True)
class Adaptive(WindowedSearch):
    """A cheap look at the whole screen, closer looks at its hypotheses until one holds, and a sweep if none does.

    Attributes:
        first_look_pixels: The whole screen is shrunk to this many pixels.
        longest_shape: A screen longer than this many times its other side is first seen in pieces of that shape.
        sure: An unshrunk first look is final if all its samples lie within this share of a window of their peak.
        sweep: Cover the screen with windows, as `scan` does, when no place is accepted.
    """

    samples: int = 6
    candidates: int = 2
    zoom: float = 2.0
    accept: float = 0.6
    first_look_pixels: int = 2_100_000
    longest_shape: float = 3.0
    sure: float = 0.005
    sweep: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("first_look_pixels", self.first_look_pixels, 4096, whole=True)
        check_number("longest_shape", self.longest_shape, 1)
        check_number("sure", self.sure, 0, 1)
        check_choice("sweep", self.sweep, True, False)

    def run(self, screen: Window) -> Steps:
        evidence, sweep_sides = Evidence(screen), self.sweep_sides(screen) if self.sweep else ()
        pieces = screen.tiles(max(self.window, int(self.longest_shape * min(screen.size))), self.overlap)
        shrink = max(1.0, math.sqrt(math.prod(pieces[0].size) / self.first_look_pixels))
        evidence.looks += yield from self.look(pieces, self.window * shrink)
        if len(pieces) == 1 and shrink == 1 and self._is_sure(first := evidence.looks[0]):
            return vote(first.answers, (first.sigma, first.sigma))

        accepted = yield from self._check_leads(screen, evidence)
        for side in sweep_sides:
            if not accepted and (windows := screen.tiles(side, self.overlap)) != pieces:
                evidence.looks += yield from self.look(windows, side)
                accepted = yield from self._check_leads(screen, evidence)
        place = evidence.best()
        if place is None or evidence.is_refused(place) or (support := evidence.support(place)) < self.doubt:
            return nothing_found(evidence.looks)

        agreement = support if self.samples > 1 else None
        closest = min((look for look in evidence.witnesses(place) if look.backers(place)), key=lambda look: look.side)
        reasoning = closest.backers(place)[0].reasoning
        is_coarse = closest.side > max(sweep_sides, default=self.window) / math.sqrt(self.zoom)
        for _ in range(self.refinements if is_coarse else 0):
            evidence.looks += yield from self.look_at(screen, place, closest.side / self.zoom)
            place = evidence.sharpened(place)
        return Outcome("found", place, reasoning, agreement)

    def _is_sure(self, look: Look) -> bool:
        near = self.sure * look.side
        agree = (look.point and answer.point and math.dist(answer.point, look.point) < near for answer in look.answers)
        return len(look.answers) > 1 and all(agree)

    def _check_leads(self, screen: Window, evidence: Evidence) -> Generator[list[View], list[list[Answer]], bool]:
        """Look closely at the likeliest places, one at a time. Returns whether one was accepted."""
        close_looks: list[Look] = []
        for _ in range(self.candidates):
            if not (leads := evidence.leads()):
                break
            place, source = max(leads, key=lambda lead: evidence.support(lead[0]))
            if evidence.support(place) < self.doubt / 2:
                break
            side = source.side if source in close_looks else self._closer_side(place, source)
            close_looks += yield from self.look_at(screen, place, side)
            evidence.looks.append(close_looks[-1])
            closer = close_looks[-1].point
            is_same_place = closer and math.dist(closer, place) <= NEAR * source.sigma
            evidence.checked.append(evidence.sharpened(closer if closer and is_same_place else place))
            if evidence.support(evidence.checked[-1]) >= self.accept:
                return True
        return False

    def _closer_side(self, place: Point, look: Look) -> float:
        """Wide enough to hold the samples around the place, if a closer look can."""
        gaps = (
            max(abs(a - b) for a, b in zip(answer.point, place, strict=True)) for answer in look.answers if answer.point
        )
        widest = look.side / math.sqrt(self.zoom)
        return max(look.side / self.zoom, *(side for gap in gaps if (side := 2.5 * gap) < widest), 1)
