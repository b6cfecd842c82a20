"""How a window of the screen becomes a model's image, and how a place in that image maps back."""

import math
from dataclasses import dataclass

from PIL import Image, ImageOps

from .geometry import Point, Size, Window

STRIP_TOLERANCE = 0.05


@dataclass(frozen=True)
class Framing:
    """`window` on a `canvas` that may extend it to the right or downwards, in white, shown at the size `seen`."""

    window: Window
    canvas: Window
    seen: Size

    def cut(self, screenshot: Image.Image) -> Image.Image:
        """The model's image, resized bicubically as by the Qwen processors."""
        (u, v), (width, height) = self.to_unit((self.window.right, self.window.bottom)), self.seen
        filled = (max(1, round(u * width)), max(1, round(v * height)))
        pixels = screenshot.crop(self.window).resize(filled, Image.Resampling.BICUBIC)
        padding = (0, 0, width - filled[0], height - filled[1])
        return ImageOps.expand(pixels, padding, "white") if any(padding) else pixels

    def to_unit(self, point: Point) -> Point:
        """From screen pixels to shares of the image's sides (0-1)."""
        return self.canvas.to_unit(point)

    def to_screen(self, unit: Point) -> Point | None:
        """None for a place in the padding, unless it is near enough to be an imprecise one on the window's edge."""
        point = self.canvas.to_screen(unit)
        on_window = (min(point[0], self.window.right), min(point[1], self.window.bottom))
        return on_window if math.dist(point, on_window) <= STRIP_TOLERANCE * self.canvas.size[0] else None
