"""The size and pixel ratio of a browser window."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Viewport:
    """A browser window in CSS pixels, and how many screenshot pixels each of them covers."""

    width: int
    height: int
    pixel_ratio: float

    @classmethod
    def parse(cls, text: str) -> "Viewport":
        match = re.fullmatch(r"([1-9]\d*)x([1-9]\d*)(?:@([1-9](?:\.\d+)?))?", text)
        if not match:
            raise ValueError(f"The viewport {text!r} is not WIDTHxHEIGHT or WIDTHxHEIGHT@RATIO, such as 1440x900@2.")
        return cls(int(match[1]), int(match[2]), float(match[3] or 1))
