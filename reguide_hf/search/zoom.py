"""The two-call zoom used with MAI-UI, UI-Venus and KV-Ground."""

from dataclasses import dataclass

from ..checks import check_choice, check_number
from ..screen import Window
from .base import Search, Steps
from .narrowing import narrow


@dataclass(frozen=True)
class Zoom(Search):
    """Answer, then answer again on a crop around the first answer.

    Attributes:
        shrink: Each side of the screen is divided by this.
        enlarge: Show the crop at the screen's size.
    """

    shrink: float = 2.0
    enlarge: bool = True

    def __post_init__(self) -> None:
        check_number("shrink", self.shrink, 1)
        check_choice("enlarge", self.enlarge, True, False)

    def run(self, screen: Window) -> Steps:
        return narrow(screen, 2, (self.shrink, self.shrink), screen.size if self.enlarge else None)
