"""ReGUIDE's test-time search (arXiv 2505.15259, section 3.2)."""

from dataclasses import dataclass
from typing import Literal

from ..checks import MAX_SAMPLES, check_choice, check_number, check_sampling
from ..screen import Window
from .base import Search, Steps, View
from .vote import METHODS, Method, vote


@dataclass(frozen=True)
class ReGUIDE(Search):
    """Sample on the screen, crop at the density peak, sample again, and vote over both sets (Eq. 5).

    Attributes:
        samples: N, on the whole screen.
        crop_samples: M, on the crop. By default as many as `samples`.
        window: The crop's side in pixels.
        enlarge: The crop is shown this many times its size.
        crop: With False, the first vote is final.
        vote: How answers are pooled. With False, each view gives one greedy answer and the last one stands.
        bandwidth: The kernel's standard deviation. The paper's "variance 0.01" is 0.1, in either unit.
        bandwidth_unit: A `share` of each side of the screen, or `pixels`.
    """

    samples: int = 16
    crop_samples: int | None = None
    temperature: float = 1.0
    window: int = 840
    enlarge: float = 1.0
    crop: bool = True
    vote: Method | bool = "kde"
    bandwidth: float = 0.02
    bandwidth_unit: Literal["share", "pixels"] = "share"

    def __post_init__(self) -> None:
        check_sampling(self.samples, self.temperature)
        if self.crop_samples is not None:
            check_number("crop_samples", self.crop_samples, 1, MAX_SAMPLES, whole=True)
        check_number("window", self.window, 1, whole=True)
        check_number("enlarge", self.enlarge, 1, 16)
        check_choice("crop", self.crop, True, False)
        check_choice("vote", self.vote, *METHODS, True, False)
        check_number("bandwidth", self.bandwidth, 1e-6)
        check_choice("bandwidth_unit", self.bandwidth_unit, "share", "pixels")

    def run(self, screen: Window) -> Steps:
        width, height = screen.size if self.bandwidth_unit == "share" else (1, 1)
        sigma = (self.bandwidth * width, self.bandwidth * height)
        method: Method = self.vote if isinstance(self.vote, str) else "kde"

        (first,) = yield [self._view(screen, 1, self.samples)]
        outcome = vote(first, sigma, method)
        if outcome.point is None or not self.crop:
            return outcome
        window = screen.around(outcome.point, (self.window, self.window))
        (second,) = yield [self._view(window, self.enlarge, self.crop_samples or self.samples)]
        if all(answer.status == "unreadable" for answer in second):
            return outcome
        # The closer look goes first, so that it wins a tie.
        return vote(second + first if self.vote else second, sigma, method)

    def _view(self, window: Window, scale: float, samples: int) -> View:
        size = (round(window.size[0] * scale), round(window.size[1] * scale))
        return View(window, size, samples, self.temperature) if self.vote else View(window, size)
